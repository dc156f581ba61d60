#include "random_graphs/generator.h"

#include <algorithm>

#include "ir/sizes.h"

namespace ingot::conformance {

Generator::Generator(Builder& builder) : b(builder), rows(b.begin_function()), narrow(one_in(3)) {
  b.scenario.guarded = one_in(3);
}

Term Generator::floats(const std::vector<Dim>& shape) {
  fillers_.emplace_back([this](int64_t count) { return blob(b.uniform(count, -1.5F, 1.5F)); });
  return keep({.id = b.input(shape), .exact = true});
}

Term Generator::integers(const std::vector<Dim>& shape, int32_t low, int32_t high) {
  fillers_.emplace_back([=, this](int64_t count) {
    std::vector<int32_t> values(count);
    for (int32_t& value : values) value = static_cast<int32_t>(between(low, high));
    return blob(values);
  });
  return {.id = b.input(shape, DType::kI32), .exact = true};
}

Term Generator::earlier() { return one_in(3) ? terms_[between(0, std::ssize(terms_) - 1)] : terms_.back(); }

Term Generator::like(const Type& wanted) {
  for (const Term term : terms_) {
    if (type(term) == wanted && one_in(2)) return term;
  }
  return wanted.dtype == DType::kF32 ? floats(wanted.shape) : integers(wanted.shape, -9, 9);
}

Term Generator::keep(Term x) {
  constexpr float kLargest = 3;
  if (type(x).dtype == DType::kI32) {
    x = {.id = x.id, .exact = true};
  } else if (x.size > kLargest) {
    x = {b.add(op::Unary{.scale = 1 / x.size}, {x.id})};
  }
  // An error is in proportion to the terms of a sum, however much of them cancels.
  b.scenario.typical_value = std::max<double>(b.scenario.typical_value, x.size);
  return terms_.emplace_back(x);
}

Term Generator::unary(Term x) {
  const op::Unary op{activation(), one_of({1.0F, -0.7F}), one_of({0.0F, 0.3F})};
  return rounded(op, {x.id}, x.size + op.shift);
}

Term Generator::arithmetic(Term x, Term y) {
  using enum op::Arithmetic;
  if (one_in(2)) std::swap(x, y);
  const op::Arithmetic kind = one_of({kAdd, kAdd, kSubtract, kMultiply, kMaximum, kMinimum});
  return rounded(op::Binary{kind}, {x.id, y.id}, kind == kMultiply ? x.size * y.size : x.size + y.size);
}

// The epsilon keeps a short or level row from being magnified.
Term Generator::norm(Term x, int64_t size) {
  return rounded(op::Norm{0.25F, one_in(2)}, {x.id, b.gain(size), one_in(2) ? b.bias(size) : kAbsent}, 1.5F);
}

Term Generator::linear(Term x, int64_t outputs) {
  if (one_in(3)) x = norm(x, width(x));
  const bool gated = one_in(4);
  const int64_t products = gated ? 2 * outputs : outputs;
  const ValueId matrix = b.matrix(packing(products, width(x)));
  x = rounded(op::Linear{}, {x.id, matrix, one_in(2) ? b.bias(products) : kAbsent}, x.size);
  if (gated) {
    x = rounded(op::Gated{activation()}, {x.id}, x.size * x.size);
  } else if (one_in(3)) {
    x = unary(x);
  }
  return one_in(2) ? arithmetic(x, like(type(x))) : x;
}

Packing Generator::packing(int64_t row_count, int64_t columns) {
  using enum Encoding;
  Format format{narrow ? one_of({kF32, kF16, kBF16, kInt4, kInt4, kInt6, kInt8}) : kF32};
  if (format.is_integer()) format = {format.encoding, one_of({32, 32, 64, 128, 256}), one_in(2)};
  allow(tolerance_for(format.encoding));
  return {format, one_of({Layout::kPanels, Layout::kRows}), row_count, columns};
}

void Generator::finish() {
  const std::vector<Node>& nodes = b.scenario.module.functions[0].nodes;
  for (const Node& node : nodes) {
    for (const ValueId id : node.outputs) {
      const auto reads = [id](const Node& other) { return std::ranges::count(other.inputs, id) > 0; };
      const bool is_near_one = std::ranges::count(terms_, id, &Term::id) > 0;
      if (std::ranges::none_of(nodes, reads) || (is_near_one && one_in(8))) b.output(id);
    }
  }
}

void Generator::call(int64_t row_count) {
  const Function& function = b.scenario.module.functions[0];
  std::vector<Blob> arguments;
  arguments.reserve(fillers_.size());
  const SymbolValues values = values_of(function, {&row_count, 1});
  for (size_t i = 0; i < fillers_.size(); ++i)
    arguments.push_back(fillers_[i](elements_at(function.values[function.inputs[i]].type, values)));
  b.call(row_count, std::move(arguments));
}

}  // namespace ingot::conformance
