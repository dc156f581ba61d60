// A tensor of the archive, as a view of one of the graph's values. Reshaping, permuting and expanding it add
// no node, so they cost nothing where they cancel: between convolutions, say, or around attention.
#pragma once

#include "compiler/pt2/graph/graph.h"

namespace ingot::pt2 {

// Counting through an array in row-major order counts through its factors, the last fastest. A dimension may
// span several factors, and a factor several dimensions.
struct Factor {
  static constexpr int kRepeated = -1;
  Formula size;
  int place = 0;  // the value's memory holds the factors in the order of their places

  bool is_repeated() const { return place == kRepeated; }
  bool operator==(const Factor&) const = default;
};
using Factors = std::vector<Factor>;

struct Scores;

struct Array {
  Graph* graph = nullptr;
  ValueId id = kAbsent;
  ElementType type = ElementType::kF32;
  Sizes shape;
  Factors factors;
  std::shared_ptr<const Scores> scores;  // set while it may be on its way to being attention's weights

  int64_t rank() const { return std::ssize(shape); }
  // A negative axis counts from the end.
  const Formula& size(int64_t axis) const { return shape[checked_axis(axis, rank())]; }
  bool is_real() const { return ingot::is_real(type); }
  bool is_constant() const { return graph->is_constant(id); }
  bool is_wide() const { return graph->is_wide(id); }
  Bounds bounds() const { return graph->bounds(id); }
  // The number, if the array is that constant throughout.
  std::optional<double> uniform() const { return graph->number(id); }

  static int64_t checked_axis(int64_t axis, int64_t rank);
};

inline Sizes with_size(Sizes shape, int64_t axis, Formula size) {
  shape[Array::checked_axis(axis, std::ssize(shape))] = std::move(size);
  return shape;
}
Sizes broadcast(Sizes a, Sizes b);
// Refuses a size that varies, as `what`.
int64_t fixed(const Formula& size, std::string_view what);
// The same for the length of a loop, which a graph can only unroll.
int64_t loop_length(const Formula& count, std::string_view what);

// A value as it lies.
Array whole(Graph& graph, ValueId id, ElementType type);
// Without dimensions.
Array scalar(Graph& graph, const Formula& value, ElementType type);
Array filled(Graph& graph, const Sizes& shape, double value, ElementType type);
Array iota(Graph& graph, const Formula& count, const Formula& start = 0, const Formula& step = 1);

Array reshape(Array x, Sizes shape);
// As reshape(), for a shape that gives the same sizes by other formulas.
Array relabel(Array x, const Sizes& shape);
Array unsqueeze(Array x, int64_t axis);
Array squeeze(Array x, int64_t axis);
Array permute(Array x, const Shape& order);
Shape inverse_of(const Shape& order);
Array move_axis(Array x, int64_t from, int64_t to);
inline Array swap_last_axes(Array x) { return move_axis(std::move(x), -1, -2); }
Array expand(Array x, const Sizes& shape);
// Gives a size of 1 to each dimension that only repeats.
Array unexpanded(Array x);
// Undoes a repeat_interleave along the axis.
Array without_repeats(Array x, int64_t axis);

// The fewest factors that say the same, with their places numbered from 0.
Factors merged(const Factors& factors);
// The factors of each dimension. If they do not divide that way, x becomes a row-major copy.
std::vector<Factors> factors_by_axis(Array& x);
// The order of the dimensions that takes the least moving to make dense.
Shape memory_order(Array& x);
// A value of exactly the array's shape.
ValueId dense(const Array& x);

// Calls `emit` with a value whose last dimension is the array's, and the shape that a result with `width` in
// its place has. Rows stay in the order in which they lie.
Array map_rows(Array x, const Formula& width, const std::function<ValueId(ValueId, const Sizes&)>& emit);
// Calls `emit` with a dense value, the place of `axis` in it, and the shape of a result with `size` there.
Array map_axis(Array x, int64_t axis, const Formula& size,
               const std::function<ValueId(ValueId, int64_t, const Sizes&)>& emit);

}  // namespace ingot::pt2
