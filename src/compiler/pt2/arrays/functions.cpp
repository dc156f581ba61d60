#include "compiler/pt2/arrays/functions.h"

#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/arrays/integers.h"

namespace ingot::pt2 {

// By a ratio, since the squares may overflow.
Array hypotenuse(const Array& a, const Array& b) {
  const Array first = absolute(as_real(a)), second = absolute(as_real(b)), large = maximum(first, second);
  const Array ratio = minimum(first, second) / large;
  return where(either(is_infinite(a), is_infinite(b)), kInfinite,
               where(equal(large, 0), 0, large * sqrt(ratio * ratio + 1)));
}

Array log_add_exp(const Array& a, const Array& b) {
  // Equal infinities have no difference.
  return maximum(a, b) + log1p(exp(where(equal(a, b), 0, absolute(a - b)) * -1));
}

Array times_logarithm(const Array& x, const Array& y, MathFunction logarithm) {
  return where(both(equal(x, 0), equal(y, y)), 0, x * math(logarithm, y));
}

Array cubic_weight(const Array& distance, bool is_near, double sharpness) {
  if (is_near) return (distance * (sharpness + 2) - (sharpness + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * sharpness;
}

Array polynomial(const Array& x, const std::vector<double>& coefficients) {
  Array result = real_number(*x.graph, coefficients.back());
  for (size_t power = coefficients.size() - 1; power-- > 0;) result = result * x + coefficients[power];
  return result;
}

Array along_axis(const Array& vector, int64_t axis, int64_t rank) {
  return reshape(vector, with_size(Sizes(rank, 1), axis, product(vector.shape)));
}

Array places_along(const Array& x, int64_t axis) {
  return along_axis(places(*x.graph, x.size(axis)), axis, x.rank());
}

// Each half counts from its own end. The division comes last, so that whole numbers stay whole.
Array evenly_spaced(const Array& start, const Array& end, const Formula& count) {
  const Array steps = iota(*start.graph, count), last = real_number(*start.graph, larger(count - 1, 1));
  return where(less(steps * 2, last), start + steps * (end - start) / last,
               end - (last - steps) * (end - start) / last);
}

Array joined_axes(const Array& x, int64_t first, int64_t end) {
  if (first < 0 || first > end || end > x.rank())
    refuse("expected more dimensions than {}", to_string(x.shape));
  Sizes shape(x.shape.begin(), x.shape.begin() + first);
  shape.push_back(product(std::span(x.shape).subspan(first, end - first)));
  shape.insert(shape.end(), x.shape.begin() + end, x.shape.end());
  return reshape(x, shape);
}

Shape all_axes(const Array& x) {
  Shape axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Array diagonal_of(const Array& x, int64_t offset) {
  const Formula height = x.size(-2) + std::min<int64_t>(offset, 0),
                width = x.size(-1) - std::max<int64_t>(offset, 0);
  const Formula count = height == width && offset == 0 ? height : larger(smaller(height, width), 0);
  return take(joined_axes(x, x.rank() - 2, x.rank()), -1,
              places(*x.graph, count, offset < 0 ? x.size(-1) * -offset : offset, x.size(-1) + 1));
}

Array place_of_largest(const Array& x, int64_t axis) {
  return low_words(reduce(Reduction::kArgMaximum, x, {axis}));
}

Array vector_norm(const Array& x, double order, const Shape& axes) {
  if (order == 2) return sqrt(sum(x * x, axes));
  const Array size = math(MathFunction::kAbs, x);
  if (order == 0) return as_real(sum(truth(x), axes));
  if (order == 1 || product(x.shape) == 0) return sum(size, axes);
  if (std::isinf(order)) return order > 0 ? largest(size, axes) : smallest(size, axes);
  return pow(sum(pow(size, order), axes), 1 / order);
}

Array within_norm(const Array& x, double order, const Shape& axes, double most) {
  const Array norm = vector_norm(x, order, axes);
  return x * where(less(most, norm), most / (norm + 1e-7), 1);
}

Array order_of(const Array& x, const Formula& count, bool largest_first) {
  if (x.is_wide()) {
    // By the low words, which have no sign, and then by the high words.
    const Array rough =
        order_of(binary(Arithmetic::kXor, low_words(x), INT32_MIN), x.size(-1), largest_first);
    return take_along(rough, -1, order_of(take_along(high_words(x), -1, rough), count, largest_first));
  }
  return low_words(map_rows(x, count, [&](ValueId id, const Sizes& shape) {
    return x.graph->emit(node_of(op::TopK{.smallest = !largest_first}, {id}), shape, {{"count", count}}) + 1;
  }));
}

Array search_sorted(const Array& rows, const Array& values, bool after_equals) {
  Graph& graph = *rows.graph;
  const Formula& length = rows.size(-1);
  const Formula halvings = Formula::apply("ceil", {Formula::apply("log2", {length + 1})});
  const Arrays ends = {filled(graph, values.shape, 0, ElementType::kI32),
                       expand(whole_number(graph, length), values.shape)};
  return repeat_steps(halvings, ends, [&](const Array& /*step*/, const Arrays& now) -> Arrays {
    const Array &low = now[0], &high = now[1], middle = low + binary(Arithmetic::kDivide, high - low, 2);
    const Array met = take_along(rows, -1, minimum(middle, whole_number(graph, length - 1)));
    const Array lies_before =
        either(at_most(high, low), after_equals ? less(values, met) : at_most(values, met));
    return {where(lies_before, low, middle + 1), where(lies_before, middle, high)};
  })[0];
}

Array first_true_places(const Array& mask, const Formula& count, double filler) {
  Graph& graph = *mask.graph;
  const Array chosen = truth(mask);
  Array into = filled(graph, {count}, filler, ElementType::kI32);
  if (count == 0 || mask.size(0) == 0) return into;
  const Array ranks = where(chosen, as_int32(cumulate(chosen, 0)) - 1, whole_number(graph, count));
  return put(into, 0, ranks, places(graph, mask.size(0)), {.distinct = true});
}

Array true_places(const Array& mask, const std::optional<Formula>& said) {
  return first_true_places(mask, read_number(total(truth(mask)), said), 0);
}

}  // namespace ingot::pt2
