// For writing the rows of the tables briefly.
#pragma once

#include "compiler/pt2/arrays/functions.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/ops/precision.h"

namespace ingot::pt2 {

// The first two arguments. As in PyTorch, a number or a tensor without dimensions takes the type of the
// other, if that is of its kind. For reals this matters only where they are compared.
inline std::pair<Array, Array> operands_of(const OpCall& call) {
  Array a = call.self(), b = call.other();
  const auto priority = [&](size_t index, const Array& x) {
    return x.type == ElementType::kBool                                         ? -1
           : call.operation().arguments[index].second.kind != Argument::kTensor ? 0
           : x.rank() == 0                                                      ? 1
                                                                                : 2;
  };
  const int first = priority(0, a), second = priority(1, b);
  if (is_real(call.type()) || a.is_real() != b.is_real() || first == second || std::min(first, second) < 0)
    return {a, b};
  return first > second ? std::pair(a, convert(b, a.type)) : std::pair(convert(a, b.type), b);
}

// An argument in the type of the result, so that integers neither wrap early nor become reals.
inline Array like_result(const OpCall& call, std::string_view name, double otherwise = 0) {
  const Array x = call.tensor(name, otherwise);
  return is_real(call.type()) ? as_real(x) : cast(x, call.type());
}

// A row of the table, from a function of the first argument or of the first two.
template <auto kFunction>
Results of(const OpCall& call) {
  if constexpr (std::is_same_v<decltype(kFunction), Activation>) {
    return activate(kFunction, call.self());
  } else if constexpr (std::is_same_v<decltype(kFunction), MathFunction>) {
    return math(kFunction, call.self());
  } else if constexpr (std::is_same_v<decltype(kFunction), Arithmetic>) {
    const auto [a, b] = operands_of(call);
    return binary(kFunction, a, b);
  } else if constexpr (std::is_invocable_v<decltype(kFunction), const OpCall&>) {
    return kFunction(call);
  } else if constexpr (std::is_invocable_v<decltype(kFunction), const Array&>) {
    return kFunction(call.self());
  } else {
    const auto [a, b] = operands_of(call);
    return kFunction(a, b);
  }
}

using A = const Array&;
using C = const OpCall&;

}  // namespace ingot::pt2
