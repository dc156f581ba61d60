#include "compiler/pt2/arrays/array.h"

#include <numeric>

#include "ir/ops.h"

namespace ingot::pt2 {
namespace {

using Axes = std::vector<Factors>;

// More than any tensor has dimensions.
constexpr int kMostPieces = 1024;

Factors joined(const Axes& axes) {
  Factors all;
  for (const Factors& axis : axes) all.insert(all.end(), axis.begin(), axis.end());
  return all;
}

Sizes sizes_of(const Factors& factors) {
  Sizes sizes;
  for (const Factor& factor : factors) sizes.push_back(factor.size);
  return sizes;
}

Factors in_memory(Factors factors) {
  std::erase_if(factors, std::mem_fn(&Factor::is_repeated));
  std::ranges::sort(factors, {}, &Factor::place);
  return factors;
}

void renumber(Factors& factors) {
  const Factors sorted = in_memory(factors);
  for (Factor& factor : factors) {
    if (!factor.is_repeated())
      factor.place =
          static_cast<int>(std::ranges::find(sorted, factor.place, &Factor::place) - sorted.begin());
  }
}

std::optional<Axes> divide_among_axes(const Array& x) {
  Factors runs = merged(x.factors);
  Axes axes(x.shape.size());
  size_t run = 0;
  int pieces = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    for (Formula needed = x.shape[axis]; needed != 1;) {
      if (runs.empty()) return std::nullopt;
      const bool is_last = run + 1 == runs.size();
      Formula& left = runs[run].size;
      // The counts agree, so the last run needs no proof, which formulas cannot always give.
      const std::optional<Formula> rest = is_last ? left : left.divided_by(needed);
      const std::optional<Formula> still_needed = rest ? 1 : needed.divided_by(left);
      if (!still_needed) return std::nullopt;
      const int place =
          runs[run].is_repeated() ? Factor::kRepeated : runs[run].place * kMostPieces + pieces++;
      axes[axis].push_back({rest ? needed : left, place});
      needed = *still_needed;
      left = rest.value_or(1);
      if (!is_last && left == 1) ++run;
    }
  }
  return run + 1 >= runs.size() ? std::optional(axes) : std::nullopt;
}

Array with_axes(Array x, const Axes& axes) {
  x.shape.clear();
  for (const Factors& axis : axes) x.shape.push_back(product(sizes_of(axis)));
  x.factors = joined(axes);
  return x;
}

bool only_repeats(const Factors& factors) { return std::ranges::all_of(factors, &Factor::is_repeated); }

Shape identity_order(int64_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Array like(const Array& x, ValueId id) {
  const bool keeps_type = x.graph->dtype(id) == computed_as(x.type);
  return whole(*x.graph, id, keeps_type ? x.type : ElementType::kI64);
}

}  // namespace

int64_t Array::checked_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) refuse("a tensor of {} dimensions has no dimension {}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Sizes broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t back = 1; back <= b.size(); ++back) {
    if (a[a.size() - back] == 1) a[a.size() - back] = b[b.size() - back];
  }
  return a;
}

int64_t fixed(const Formula& size, std::string_view what) {
  if (!size.constant()) refuse("{} must be fixed, and is {}. Export it as a static size", what, size.text());
  return size.evaluate_whole({});
}

int64_t loop_length(const Formula& count, std::string_view what) {
  constexpr int64_t kLongest = 10'000;
  const int64_t length = fixed(count, what);
  if (length < 0 || length > kLongest)
    refuse("{} is {}, and Ingot unrolls up to {}. Export it with fewer", what, length, kLongest);
  return length;
}

Array whole(Graph& graph, ValueId id, ElementType type) {
  return {&graph, id, type, graph.shape(id), merged({{product(graph.shape(id))}})};
}

Array scalar(Graph& graph, const Formula& value, ElementType type) {
  if (const std::optional<double> constant = value.constant()) {
    const double number = type == ElementType::kBool ? static_cast<double>(*constant != 0) : *constant;
    return {&graph, graph.literal(number, computed_as(type)), type};
  }
  if (!is_real(type)) return {&graph, iota(graph, 1, value).id, type};
  return {&graph, graph.emit(node_of(op::Unary{}, {graph.literal(0, DType::kF32)}), {1}, {{"shift", value}}),
          type};
}

Array filled(Graph& graph, const Sizes& shape, double value, ElementType type) {
  return expand(scalar(graph, value, type), shape);
}

Array iota(Graph& graph, const Formula& count, const Formula& start, const Formula& step) {
  const ValueId id =
      graph.emit(node_of(op::Iota{}), {count}, {{"start", start}, {"count", count}, {"step", step}});
  Bounds bounds;
  if (const auto first = start.constant(), stride = step.constant(); first && stride) {
    const double last = *first + *stride * std::max(count.constant().value_or(INT32_MAX) - 1, 0.0);
    bounds = {std::max(std::min(*first, last), bounds.least), std::min(std::max(*first, last), bounds.most)};
  }
  return whole(graph, graph.with_bounds(id, bounds), ElementType::kI64);
}

Array reshape(Array x, Sizes shape) {
  const SymbolValues& example = x.graph->symbols.example;
  if (product(shape).evaluate(example) != product(x.shape).evaluate(example))
    refuse("{} cannot be seen as {}", to_string(x.shape), to_string(shape));
  x.shape = std::move(shape);
  return x;
}

Array relabel(Array x, const Sizes& shape) {
  if (x.shape == shape) return x;
  const SymbolValues& example = x.graph->symbols.example;
  std::optional<Axes> axes = divide_among_axes(x);
  if (axes && evaluate(x.shape, example) == evaluate(shape, example)) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if ((*axes)[axis].size() == 1) (*axes)[axis][0].size = shape[axis];
    }
    x.factors = joined(*axes);
  }
  return reshape(std::move(x), shape);
}

Array unsqueeze(Array x, int64_t axis) {
  x.shape.insert(x.shape.begin() + Array::checked_axis(axis, x.rank() + 1), 1);
  return x;
}

Array squeeze(Array x, int64_t axis) {
  Sizes shape = x.shape;
  shape.erase(shape.begin() + Array::checked_axis(axis, x.rank()));
  return reshape(std::move(x), shape);
}

Array permute(Array x, const Shape& order) {
  const Shape identity = identity_order(x.rank());
  if (order == identity) return x;
  if (!std::ranges::is_permutation(order, identity)) refuse("expected an order of {} dimensions", x.rank());
  const Axes axes = factors_by_axis(x);
  Axes moved;
  for (const int64_t axis : order) moved.push_back(axes[axis]);
  return with_axes(std::move(x), moved);
}

Shape inverse_of(const Shape& order) {
  Shape inverse = identity_order(std::ssize(order));
  std::ranges::sort(inverse, {}, [&](int64_t axis) { return order[axis]; });
  return inverse;
}

Array move_axis(Array x, int64_t from, int64_t to) {
  from = Array::checked_axis(from, x.rank());
  Shape order = identity_order(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + Array::checked_axis(to, x.rank()), from);
  return permute(std::move(x), order);
}

Array expand(Array x, const Sizes& shape) {
  if (shape.size() < x.shape.size())
    refuse("{} cannot be expanded to {}", to_string(x.shape), to_string(shape));
  x.shape.insert(x.shape.begin(), shape.size() - x.shape.size(), 1);
  if (broadcast(x.shape, shape) == x.shape) return x;
  Axes axes = factors_by_axis(x);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (x.shape[axis] == 1) axes[axis] = {{shape[axis], Factor::kRepeated}};
  }
  return with_axes(std::move(x), axes);
}

Array unexpanded(Array x) {
  if (std::ranges::none_of(x.factors, &Factor::is_repeated)) return x;
  Axes axes = factors_by_axis(x);
  for (Factors& axis : axes) {
    if (only_repeats(axis)) axis.clear();
  }
  return with_axes(std::move(x), axes);
}

Array without_repeats(Array x, int64_t axis) {
  Axes axes = factors_by_axis(x);
  while (!axes[axis].empty() && axes[axis].back().is_repeated()) axes[axis].pop_back();
  return with_axes(std::move(x), axes);
}

Factors merged(const Factors& factors) {
  Factors kept = factors, runs;
  std::erase_if(kept, [](const Factor& factor) { return factor.size == 1; });
  renumber(kept);
  for (const Factor& factor : kept) {
    const bool continues = !runs.empty() && runs.back().is_repeated() == factor.is_repeated() &&
                           (factor.is_repeated() || factor.place == runs.back().place + 1);
    if (continues) {
      runs.back() = {runs.back().size * factor.size, factor.place};
    } else {
      runs.push_back(factor);
    }
  }
  renumber(runs);
  return runs;
}

std::vector<Factors> factors_by_axis(Array& x) {
  if (std::optional<Axes> axes = divide_among_axes(x)) return *std::move(axes);
  x.id = dense(x);
  x.factors.clear();
  Axes axes(x.shape.size());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] != 1) axes[axis] = {x.factors.emplace_back(Factor{x.shape[axis], axis})};
  }
  return axes;
}

Shape memory_order(Array& x) {
  // A dimension that takes no memory stays behind the one before it.
  std::vector<int> places;
  for (const Factors& axis : factors_by_axis(x)) {
    const Factors stored = in_memory(axis);
    places.push_back(!stored.empty() ? stored.back().place : places.empty() ? -1 : places.back());
  }
  Shape order = identity_order(x.rank());
  std::ranges::stable_sort(order, {}, [&](int64_t axis) { return places[axis]; });
  return order;
}

ValueId dense(const Array& x) {
  Graph& graph = *x.graph;
  const Factors runs = merged(x.factors);
  Shape order;
  Sizes stored, before_expanding;
  for (const Factor& run : runs) {
    before_expanding.push_back(run.is_repeated() ? 1 : run.size);
    if (run.is_repeated()) continue;
    order.push_back(run.place);
    stored.push_back(run.size);
  }
  ValueId id = x.id;
  if (!std::ranges::is_sorted(order))
    id = graph.emit(node_of(op::Transpose{order}, {graph.view(id, sizes_of(in_memory(runs)))}), stored);
  if (stored.size() < runs.size()) {
    id = graph.emit(node_of(op::Expand{}, {graph.view(id, before_expanding)}), sizes_of(runs),
                    {{"shape", sizes_of(runs)}});
  }
  return graph.view(id, x.shape);
}

Array map_rows(Array x, const Formula& width, const std::function<ValueId(ValueId, const Sizes&)>& emit) {
  Graph& graph = *x.graph;
  const Formula features = x.size(-1);
  Axes axes = factors_by_axis(x);
  const Factors last = axes.back();
  axes.pop_back();
  Axes lying;
  for (const Factor& factor : in_memory(joined(axes))) lying.push_back({factor});
  lying.push_back(last);
  const Array rows = with_axes(x, lying);

  // A view between two nodes would keep the runtime from fusing them.
  const Factors runs = merged(rows.factors);
  const bool fits = runs.size() == 1 && !runs[0].is_repeated() && graph.shape(x.id).back() == features;
  ValueId input = fits ? x.id : dense(rows);
  if (features.is_constant()) input = graph.view(input, with_size(graph.shape(input), -1, features));
  Array result = like(x, emit(input, with_size(graph.shape(input), -1, width)));
  axes.push_back({{width, INT32_MAX}});
  result.factors = joined(axes);
  result.shape = with_size(x.shape, -1, width);
  return result;
}

Array map_axis(Array x, int64_t axis, const Formula& size,
               const std::function<ValueId(ValueId, int64_t, const Sizes&)>& emit) {
  axis = Array::checked_axis(axis, x.rank());
  const Sizes shape = with_size(x.shape, axis, size);
  const Formula length = x.shape[axis];
  x = unexpanded(std::move(x));
  x = expand(x, with_size(x.shape, axis, length));
  const Shape order = memory_order(x), back = inverse_of(order);
  const Array lying = permute(x, order);
  const ValueId result = emit(dense(lying), back[axis], with_size(lying.shape, back[axis], size));
  return expand(permute(like(x, result), back), shape);
}

}  // namespace ingot::pt2
