#include "compiler/pt2/arrays/arithmetic.h"

#include <cmath>

#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/arrays/slicing.h"

namespace ingot::pt2 {
namespace {

using enum ElementType;

double stored_elements(const Array& x) {
  return product(x.graph->shape(x.id)).evaluate(x.graph->symbols.example);
}

// The operand's value, shaped so that it broadcasts against the leader's just as that lies, if it can be.
std::optional<ValueId> fitted(Array x, Array leader) {
  Graph& graph = *x.graph;
  const Sizes lying = graph.shape(leader.id);
  if (std::ranges::all_of(merged(x.factors), &Factor::is_repeated)) return graph.view(x.id, {1});
  if (merged(x.factors) == merged(leader.factors)) return graph.view(x.id, lying);

  // What remains is one number for each of the leader's innermost places, such as a bias.
  const ValueId before = leader.id;
  const std::vector<Factors> axes = factors_by_axis(leader);
  x = unexpanded(std::move(x));
  const auto axis = std::ranges::find(x.shape, lying.back()) - x.shape.begin();
  if (leader.id != before || axis == x.rank() || product(x.shape) != lying.back() || axes[axis].size() != 1)
    return std::nullopt;
  for (const Factors& other : axes) {
    if (std::ranges::any_of(other, [&](const Factor& factor) { return factor.place > axes[axis][0].place; }))
      return std::nullopt;
  }
  return axes[axis][0].is_repeated() ? std::nullopt : std::optional(dense(reshape(x, {lying.back()})));
}

Array elementwise(Node node, std::vector<Array> operands, ElementType type,
                  std::optional<Bounds> bounds = {}) {
  Graph& graph = *operands[0].graph;
  const auto emit = [&](const Sizes& lying) {
    const ValueId id = graph.emit(std::move(node), lying);
    return bounds ? graph.with_bounds(id, *bounds) : id;
  };
  Sizes shape;
  for (const Array& x : operands) shape = broadcast(shape, x.shape);
  for (Array& x : operands) x = expand(std::move(x), shape);
  // The others give way to the largest, and among equals to the latest, which can then take this node in.
  Array leader = *std::ranges::max_element(
      operands, {}, [](const Array& x) { return std::tuple(stored_elements(x), !x.is_constant(), x.id); });
  for (const Array& x : operands) {
    const bool leads = x.id == leader.id && x.factors == leader.factors;
    if (const std::optional<ValueId> id = leads ? x.id : fitted(x, leader)) node.inputs.push_back(*id);
  }
  if (node.inputs.size() == operands.size()) {
    const Sizes lying = graph.shape(leader.id);
    return {&graph, emit(lying), type, leader.shape, leader.factors};
  }

  const Shape order = memory_order(leader);
  Sizes lying;
  node.inputs.clear();
  for (const Array& x : operands) {
    node.inputs.push_back(dense(permute(unexpanded(x), order)));
    lying = broadcast(lying, graph.shape(node.inputs.back()));
  }
  return expand(permute(whole(graph, emit(lying), type), inverse_of(order)), shape);
}

std::pair<Array, Array> promoted(const Operand& left, const Operand& right, bool must_be_real) {
  const auto is_real = [](const Operand& x) {
    return x.array.graph != nullptr ? x.array.is_real()
                                    : x.number != std::floor(x.number) || std::isinf(x.number);
  };
  const Array& known = left.array.graph != nullptr ? left.array : right.array;
  const bool to_real = must_be_real || is_real(left) || is_real(right);
  const auto convert = [&](const Operand& x) {
    const bool is_narrow = known.type != kI64 && Bounds{x.number, x.number}.fits_32_bits();
    if (x.array.graph == nullptr)
      return scalar(*known.graph, x.number, to_real ? kF32 : is_narrow ? kI32 : kI64);
    return to_real ? as_real(x.array) : x.array;
  };
  return {convert(left), convert(right)};
}

// The result, if it needs no `binary`. The constant is `b`, where it matters.
std::optional<Array> shortcut(Arithmetic arithmetic, const Array& a, const Array& b) {
  using enum Arithmetic;
  const double number = b.uniform().value_or(NAN);
  if (!std::isfinite(number)) return std::nullopt;
  const bool adds = arithmetic == kAdd || arithmetic == kSubtract;
  const bool is_neutral = adds ? number == 0
                               : number == 1 && (arithmetic == kMultiply || arithmetic == kDivide ||
                                                 (arithmetic == kAnd && a.type == kBool));
  Array x = expand(a, broadcast(a.shape, b.shape));
  if (is_neutral) return x;
  if (!a.is_real() || (!adds && arithmetic != kMultiply)) return std::nullopt;
  const auto value = static_cast<float>(arithmetic == kSubtract ? -number : number);
  return elementwise(node_of(adds ? op::Unary{.shift = value} : op::Unary{.scale = value}), {x}, a.type);
}

Arithmetic step_of(Reduction reduction) {
  using enum Reduction;
  if (reduction == kSum || reduction == kProduct)
    return reduction == kSum ? Arithmetic::kAdd : Arithmetic::kMultiply;
  return reduction == kMaximum || reduction == kArgMaximum ? Arithmetic::kMaximum : Arithmetic::kMinimum;
}

Array reduce_axis(Reduction reduction, const Array& x, int64_t axis) {
  const bool gives_place = reduction >= Reduction::kArgMaximum;
  const Bounds bounds =
      x.is_real() ? Bounds{} : cumulated_bounds(step_of(reduction), x.bounds(), x.size(axis));
  if (!bounds.fits_32_bits()) {
    // An empty axis has a sum and a product too.
    const bool is_padded = reduction <= Reduction::kProduct && x.size(axis).constant().value_or(0) == 0;
    const Array terms = is_padded ? pad(x, axis, 1, 0, reduction == Reduction::kProduct ? 1 : 0) : x;
    const Array last =
        narrow(wide_cumulate(step_of(reduction), terms, axis), {axis, terms.size(axis) - 1, 1});
    return gives_place ? reduce_axis(Reduction::kArgMaximum, equal(x, last), axis) : last;
  }
  return map_axis(x, axis, 1, [&](ValueId id, int64_t place, const Sizes& shape) {
    return x.graph->with_bounds(x.graph->emit(node_of(op::Reduce{reduction, place}, {id}), shape),
                                gives_place ? Bounds{0, INT32_MAX} : bounds);
  });
}

}  // namespace

Array cast(Array x, ElementType type) {
  if (type == kBool && x.type != kBool) return logical_not(equal(x, 0));
  if (x.is_real() != is_real(type)) x = is_real(type) ? to_real(x) : type == kI64 ? to_int64(x) : to_int32(x);
  if (const Bounds room = bounds_of(type); !is_real(type) && type != kBool && !x.bounds().is_within(room)) {
    x = low_words(x);
    if (type != kI32) x = binary(Arithmetic::kAnd, x - room.least, room.most - room.least) + room.least;
  }
  x.type = type;
  return x;
}

Array binary(Arithmetic arithmetic, const Operand& left, const Operand& right) {
  using enum Arithmetic;
  auto [a, b] = promoted(left, right, arithmetic == kAngle);
  const bool commutes = arithmetic == kAdd || arithmetic == kMultiply || arithmetic == kAnd;
  if (commutes && a.is_constant() && !b.uniform()) std::swap(a, b);
  if (std::optional<Array> result = shortcut(arithmetic, a, b)) return *std::move(result);
  // So transformers writes a mask that hides nothing.
  if (arithmetic == kLessOrEqual && !a.is_real() && a.bounds().most <= 0 && b.bounds().least >= 0)
    return filled(*a.graph, broadcast(a.shape, b.shape), 1, kBool);

  const bool is_truth = arithmetic >= kAnd ? a.type == kBool && b.type == kBool : arithmetic >= kEqual;
  const ElementType type = is_truth                           ? kBool
                           : a.is_real()                      ? a.type
                           : b.type == kI64 || a.type == kI64 ? kI64
                                                              : kI32;
  const Bounds bounds = bounds_of(arithmetic, a.bounds(), b.bounds());
  const bool outgrows = !a.is_real() && !bounds.fits_32_bits() && (type == kI64 || arithmetic == kPower);
  if (outgrows || a.is_wide() || b.is_wide()) {
    Array result = wide_binary(arithmetic, a, b);
    result.type = is_truth ? kBool : kI64;
    return result;
  }
  return elementwise(node_of(op::Binary{arithmetic}), {a, b}, type, bounds);
}

Array math(MathFunction function, Array x) {
  x = as_real(std::move(x));
  return elementwise(node_of(op::Math{function}), {x}, x.type);
}

Array activate(Activation activation, Array x) {
  x = as_real(std::move(x));
  return elementwise(node_of(op::Unary{activation}), {x}, x.type);
}

Array where(const Array& condition, const Operand& chosen, const Operand& otherwise) {
  const bool are_numbers = chosen.array.graph == nullptr && otherwise.array.graph == nullptr;
  const auto [a, b] =
      promoted(are_numbers ? scalar(*condition.graph, chosen.number, kF32) : chosen, otherwise, false);
  if (const std::optional<double> always = condition.uniform())
    return expand(*always != 0 ? a : b, broadcast(condition.shape, broadcast(a.shape, b.shape)));
  return elementwise(node_of(op::Where{}), {cast(condition, kBool), a, b},
                     a.type == b.type || a.is_real() ? a.type : kI64);
}

Array operator+(const Operand& a, const Operand& b) { return binary(Arithmetic::kAdd, a, b); }
Array operator-(const Operand& a, const Operand& b) { return binary(Arithmetic::kSubtract, a, b); }
Array operator*(const Operand& a, const Operand& b) { return binary(Arithmetic::kMultiply, a, b); }
Array operator/(const Operand& a, const Operand& b) {
  const auto [dividend, divisor] = promoted(a, b, true);
  return binary(Arithmetic::kDivide, dividend, divisor);
}
Array less(const Operand& a, const Operand& b) { return binary(Arithmetic::kLess, a, b); }
Array at_most(const Operand& a, const Operand& b) { return binary(Arithmetic::kLessOrEqual, a, b); }
Array equal(const Operand& a, const Operand& b) { return binary(Arithmetic::kEqual, a, b); }
Array maximum(const Operand& a, const Operand& b) { return binary(Arithmetic::kMaximum, a, b); }
Array minimum(const Operand& a, const Operand& b) { return binary(Arithmetic::kMinimum, a, b); }
Array logical_not(const Array& x) { return equal(x, 0); }

Array reduce(Reduction reduction, Array x, Shape axes) {
  if (reduction == Reduction::kMean) x = as_real(std::move(x));
  if (!x.is_real() && reduction <= Reduction::kProduct) x.type = kI64;
  for (int64_t& axis : axes) axis = Array::checked_axis(axis, x.rank());
  std::ranges::sort(axes);
  while (!axes.empty()) {
    // Neighbours are taken as one, which for an image's pixels is a single pass.
    const int64_t end = axes.back() + 1;
    int64_t start = end;
    for (; !axes.empty() && axes.back() == start - 1; axes.pop_back()) --start;
    Sizes joined(x.shape.begin(), x.shape.begin() + start), kept = x.shape;
    joined.push_back(product(std::span(x.shape).subspan(start, end - start)));
    joined.insert(joined.end(), x.shape.begin() + end, x.shape.end());
    std::fill(kept.begin() + start, kept.begin() + end, 1);
    x = reshape(reduce_axis(reduction, reshape(x, joined), start), kept);
  }
  return x;
}

Array variance(const Array& x, const Shape& axes, double correction) {
  const Array centred = x - reduce(Reduction::kMean, x, axes);
  Array mean_square = reduce(Reduction::kMean, centred * centred, axes);
  if (correction == 0) return mean_square;
  Formula count = 1;
  for (const int64_t axis : axes) count = count * x.size(axis);
  return mean_square *
         (scalar(*x.graph, count, kF32) / scalar(*x.graph, larger(count - correction, 0), kF32));
}

Array fake_quantize(const Array& x, const Array& scale, const Array& zero, Bounds bounds) {
  const op::FakeQuantize options{static_cast<float>(bounds.least), static_cast<float>(bounds.most)};
  return elementwise(node_of(options), {as_real(x), as_real(scale), as_real(zero)}, ElementType::kF32);
}

Array cumulate(Array x, int64_t axis, Arithmetic arithmetic) {
  if (!x.is_real()) x.type = kI64;
  const Bounds bounds = x.is_real() ? Bounds{} : cumulated_bounds(arithmetic, x.bounds(), x.size(axis));
  if (!bounds.fits_32_bits()) return wide_cumulate(arithmetic, x, axis);
  return map_axis(x, axis, x.size(axis), [&](ValueId id, int64_t place, const Sizes& shape) {
    return x.graph->with_bounds(x.graph->emit(node_of(op::Cumulate{place, arithmetic}, {id}), shape), bounds);
  });
}

Array softmax(const Array& x, int64_t axis, const op::Softmax& options) {
  const Array rows = move_axis(as_real(x), axis, -1);
  const auto emit = [&](ValueId id, const Sizes& shape) {
    return x.graph->emit(node_of(options, {id}), shape);
  };
  return move_axis(map_rows(rows, rows.size(-1), emit), -1, axis);
}

}  // namespace ingot::pt2
