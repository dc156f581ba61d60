#include "compiler/pt2/arrays/integers.h"

#include <cmath>

namespace ingot::pt2 {
namespace {

using enum Arithmetic;
using enum ElementType;

constexpr double kWord = 0x1p32;

Bounds around(std::initializer_list<double> numbers) { return {std::min(numbers), std::max(numbers)}; }

Array converted(MathFunction function, const Array& x, ElementType type) {
  const Sizes lying = x.graph->shape(x.id);
  return {x.graph, x.graph->emit(node_of(op::Math{function}, {x.id}), lying), type, x.shape, x.factors};
}

Array or_lowest(const Array& reals, const Array& integers, ElementType type) {
  const double lowest = bounds_of(type).least;
  return where(less(math(MathFunction::kAbs, reals), -lowest), integers, lowest);
}

}  // namespace

Bounds bounds_of(Arithmetic arithmetic, const Bounds& a, const Bounds& b) {
  const Bounds either = around({a.least, a.most, b.least, b.most});
  switch (arithmetic) {
    case kAdd: return {a.least + b.least, a.most + b.most};
    case kSubtract: return {a.least - b.most, a.most - b.least};
    case kMultiply: return around({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
    case kDivide:
      if (b.least > 0) return around({0, std::trunc(a.least / b.least), std::trunc(a.most / b.least)});
      return around({a.least, a.most, -a.least, -a.most});
    case kMaximum: return {std::max(a.least, b.least), std::max(a.most, b.most)};
    case kMinimum: return {std::min(a.least, b.least), std::min(a.most, b.most)};
    case kRemainder: return {std::min(b.least + 1, 0.0), std::max(b.most - 1, 0.0)};
    case kEqual:
    case kLess:
    case kLessOrEqual: return {0, 1};
    case kAnd:
      if (a.least >= 0 || b.least >= 0)
        return {0, std::min(a.least >= 0 ? a.most : b.most, b.least >= 0 ? b.most : a.most)};
      [[fallthrough]];
    case kOr:
    case kXor:
      if (either.is_within(bounds_of(kBool))) return bounds_of(kBool);
      return bounds_of(either.fits_32_bits() ? kI32 : kI64);
    default: return bounds_of(kI64);
  }
}

Bounds cumulated_bounds(Arithmetic arithmetic, const Bounds& each, const Formula& count) {
  if (arithmetic == kAdd) return bounds_of(kMultiply, each, {0, count.constant().value_or(INT32_MAX)});
  if (arithmetic != kMultiply) return each;
  return bounds_of(each.is_within(bounds_of(kBool)) ? kBool : kI64);
}

Array low_words(Array x) {
  // A value of its own, which has no twin.
  if (const Sizes lying = x.graph->shape(x.id); x.is_wide())
    x.id = x.graph->emit(node_of(op::Binary{kOr}, {x.id, x.id}), lying);
  x.type = kI32;
  return x;
}

Array high_words(Array x) {
  x.id = x.graph->high_words(x.id);
  x.type = kI32;
  return x;
}

Array from_words(const Array& low, const Array& high) {
  Graph& graph = *low.graph;
  const ValueId first = dense(low), second = dense(high);
  const Sizes lying = graph.shape(first);
  const Node node = node_of(op::WideBinary{kOr}, {first, second, first, second});
  return reshape(whole(graph, graph.emit_wide(node, lying, bounds_of(kI64)), kI64), low.shape);
}

Array wide_binary(Arithmetic arithmetic, const Array& a, const Array& b) {
  Graph& graph = *a.graph;
  const Sizes distinct = broadcast(unexpanded(a).shape, unexpanded(b).shape), flat = {product(distinct)};
  Node node = node_of(op::WideBinary{arithmetic});
  for (const Array& x : {a, b}) {
    const ValueId low = dense(reshape(expand(unexpanded(x), distinct), flat));
    node.inputs.insert(node.inputs.end(), {low, graph.high_words(low)});
  }
  const ValueId id = graph.emit_wide(std::move(node), flat, bounds_of(arithmetic, a.bounds(), b.bounds()));
  return expand(reshape(whole(graph, id, kI64), distinct), broadcast(a.shape, b.shape));
}

Array wide_cumulate(Arithmetic arithmetic, const Array& x, int64_t axis) {
  Graph& graph = *x.graph;
  return map_axis(x, axis, x.size(axis), [&](ValueId id, int64_t place, const Sizes& shape) {
    return graph.emit_wide(node_of(op::WideCumulate{arithmetic, place}, {id, graph.high_words(id)}), shape,
                           cumulated_bounds(arithmetic, x.bounds(), x.size(axis)));
  });
}

Array to_real(const Array& integers) {
  Array low = converted(MathFunction::kToFloat, integers, kF32);
  if (!integers.is_wide()) return low;
  // The low word counts with its sign, so that a small negative number keeps its digits.
  return (to_real(high_words(integers)) + to_real(less(low, 0))) * kWord + low;
}

Array saturated(const Array& reals) { return converted(MathFunction::kToInteger, reals, kI32); }

Array to_int32(const Array& reals) { return low_words(or_lowest(reals, saturated(reals), kI32)); }

Array to_int64(const Array& reals) {
  const Array size = math(MathFunction::kAbs, reals), high = math(MathFunction::kFloor, size * (1 / kWord));
  const Array rest = size - high * kWord, low = saturated(where(less(rest, kWord / 2), rest, rest - kWord));
  const Array both = from_words(low, saturated(high));
  return or_lowest(reals, where(less(reals, 0), 0 - both, both), kI64);
}

}  // namespace ingot::pt2
