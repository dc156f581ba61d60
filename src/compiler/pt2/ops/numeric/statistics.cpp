// Order statistics, histograms, and the calculus of sampled functions.
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

// The first argument with "dim" as its last axis, or else flattened.
Array lines_of(const OpCall& call, std::optional<double> otherwise = {}) {
  return call.has("dim") || otherwise ? move_axis(with_an_axis(call.self()), call.axis(otherwise), -1)
                                      : flattened(call.self());
}

// The value of each line that has this rank, and its place.
Results of_rank(const Array& lines, const Array& rank) {
  const Array place =
      take_along(order_of(lines, lines.size(-1)), -1, expand(rank, with_size(lines.shape, -1, 1)));
  return Arrays{take_along(lines, -1, place), place};
}

Array count_of_numbers(const Array& lines) { return as_int32(sum(equal(lines, lines), {-1})); }

// NaN is sorted last, so that the first of them comes right after the numbers.
Results median(const OpCall& call) {
  const Array lines = lines_of(call);
  if (lines.size(-1) == 0) return real_number(call.graph(), std::numeric_limits<double>::quiet_NaN());
  const Array numbers = count_of_numbers(lines),
              middle = binary(Arithmetic::kDivide, maximum(numbers - 1, 0), 2);
  return of_rank(lines,
                 call.name() == "median"
                     ? where(less(numbers, whole_number(call.graph(), lines.size(-1))), numbers, middle)
                     : middle);
}

// The least of the most frequent values, at its last place.
Results most_frequent(const OpCall& call) {
  const Array lines = lines_of(call, -1), sorted = sorted_along_rows(lines), ranks = places_along(lines, -1);
  const Array starts = where(equal(sorted, take(sorted, -1, flattened(maximum(ranks - 1, 0)))), 0, ranks);
  return of_rank(lines, place_of_largest(ranks - cumulate(starts, -1, Arithmetic::kMaximum), -1));
}

Results quantile(const OpCall& call) {
  const Array lines = lines_of(call), sorted = sorted_along_rows(lines),
              share = flattened(as_real(call.tensor("q")));
  require(both(at_most(0, share), at_most(share, 1)), "a quantile must lie from 0 to 1. Check the inputs");
  const Array numbers = count_of_numbers(lines), last = real_number(call.graph(), lines.size(-1) - 1);
  Array rank = share * maximum(numbers - 1, 0);
  if (call.name() == "quantile") rank = where(at_most(numbers, last), last, rank);
  const auto at = [&](const Array& place) { return take_along(sorted, -1, saturated(place)); };
  const Array below = floor(rank), above = floor(rank * -1) * -1;
  const std::string mode = call.text("interpolation", "linear");
  if (mode != "linear" && mode != "midpoint")
    return move_axis(at(mode == "lower" ? below : mode == "higher" ? above : round(rank)), -1, 0);
  return move_axis(at(below) + (at(above) - at(below)) * (mode == "linear" ? Operand(rank - below) : 0.5), -1,
                   0);
}

// From the least to the greatest, which are moved apart by `margin` if they are equal.
std::pair<Array, Array> range_to_count(const Array& x, const Sizes& given, double margin) {
  Graph& graph = *x.graph;
  const Array low = !given.empty()   ? real_number(graph, given.at(0))
                    : x.size(0) == 0 ? real_number(graph, 0)
                                     : smallest(x, {0});
  const Array high = !given.empty()   ? real_number(graph, given.at(1))
                     : x.size(0) == 0 ? real_number(graph, 1)
                                      : largest(x, {0});
  require(both(is_finite(low), is_finite(high)), "the range of a histogram is not finite. Give it one");
  const Array apart = where(equal(low, high), margin, 0);
  return {low - apart, high + apart};
}

// The last bin has both its edges.
Array counted(const Array& x, const Array& bin, const Array& is_inside, const Formula& bins,
              const Array& weights) {
  const Array place =
      where(is_inside, minimum(bin, whole_number(*x.graph, bins - 1)), whole_number(*x.graph, bins));
  return put(filled(*x.graph, {bins}, 0, ElementType::kF32), 0, place, weights, {true});
}

Results even_histogram(const OpCall& call) {
  const Array x = flattened(as_real(call.self()));
  const Formula bins = call.size("bins", 100), least = call.size("min", 0), most = call.size("max", 0);
  const auto [low, high] = range_to_count(x, least == most ? Sizes{} : Sizes{least, most}, 1);
  const Array bin = saturated((x - low) * real_number(call.graph(), bins) / (high - low));
  return counted(x, bin, both(at_most(low, x), at_most(x, high)), bins, real_number(call.graph(), 1));
}

Results histogram(const OpCall& call) {
  const Array x = flattened(call.self());
  const Formula bins = call.result_size(0);
  const auto even_edges = [&] {
    const auto [low, high] = range_to_count(x, call.sizes("range"), 0.5);
    return evenly_spaced(low, high, bins + 1);
  };
  const Array edges = call.operation()["bins"].kind == Argument::kTensor ? call.tensor("bins") : even_edges();
  const Array is_inside = both(at_most(select(edges, 0, 0), x), at_most(x, select(edges, 0, bins)));
  Array counts =
      counted(x, search_sorted(edges, x, true) - 1, is_inside, bins, flattened(call.tensor("weight", 1)));
  if (call.flag("density"))
    counts = counts / total(counts) / (narrow(edges, {0, 1, bins}) - narrow(edges, {0, 0, bins}));
  return Arrays{counts, edges};
}

// All of a line but its first `front` and its last `back`.
Array trimmed(const Array& x, int64_t axis, int64_t front, int64_t back) {
  return narrow(x, {axis, smaller(front, x.size(axis)), larger(x.size(axis) - front - back, 0)});
}

Array steps_along(const Array& x, int64_t axis) { return trimmed(x, axis, 1, 0) - trimmed(x, axis, 0, 1); }

Results trapezoid(const OpCall& call) {
  const Array y = as_real(call.self());
  const int64_t axis = call.axis(-1) - y.rank();
  Array widths = call.tensor("dx", 1);
  if (call.has("x")) {
    const Array x = call.tensor("x");
    const Array full =
        x.rank() == 1 ? along_axis(x, axis, y.rank()) : expand(x, broadcast(x.shape, Sizes(y.rank(), 1)));
    widths = steps_along(full, axis);
  }
  const Array areas = (trimmed(y, axis, 1, 0) + trimmed(y, axis, 0, 1)) * widths * 0.5;
  return call.name() == "trapezoid" ? sum(areas, {axis}) : cumulate(areas, axis);
}

// The slopes of parabolas through each three neighbours, whose steps are `widths` apart.
Array gradient_along(const Array& y, int64_t axis, const Array& widths, bool has_curved_ends) {
  const Formula last = y.size(axis) - 2;
  const Array slopes = steps_along(y, axis) / widths, left = trimmed(widths, axis, 0, 1);
  const Array bends = steps_along(slopes, axis) / (left + trimmed(widths, axis, 1, 0));
  const auto at = [&](const Array& x, const Formula& place) { return narrow(x, {axis, place, 1}); };
  Array front = at(slopes, 0), back = at(slopes, last);
  if (has_curved_ends)
    std::tie(front, back) =
        std::pair(front - at(bends, 0) * at(widths, 0), back + at(bends, last - 1) * at(widths, last));
  return concat({front, trimmed(slopes, axis, 0, 1) + bends * left, back}, axis);
}

Results gradient(const OpCall& call) {
  const Array y = as_real(call.self());
  const bool has_list = call.operation()["spacing"].kind == Argument::kList;
  Arrays results;
  for (const int64_t axis : call.axes()) {
    const Array spacing =
        as_real(has_list ? call.tensors("spacing").at(results.size()) : call.tensor("spacing", 1));
    const Array widths = spacing.rank() == 0 ? expand(spacing, {y.size(axis) - 1}) : steps_along(spacing, 0);
    results.push_back(
        gradient_along(y, axis, along_axis(widths, axis, y.rank()), call.integer("edge_order", 1) == 2));
  }
  return results;
}

constexpr Lowering kStatisticsOps[] = {
    {"median nanmedian", median},
    {"kthvalue",
     [](C call) { return of_rank(lines_of(call, -1), whole_number(call.graph(), call.size("k") - 1)); }},
    {"mode", most_frequent},
    {"quantile nanquantile", quantile},
    {"histc", even_histogram},
    {"histogram", histogram},
    {"trapezoid cumulative_trapezoid", trapezoid},
    {"gradient", gradient},
};

}  // namespace

Lowerings statistics_ops() { return kStatisticsOps; }

}  // namespace ingot::pt2
