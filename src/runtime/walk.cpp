#include "runtime/walk.h"

#include "ir/ops/layout.h"

namespace ingot {
namespace {

// A place in a tensor, and the strides from there.
struct Cursor {
  explicit Cursor(const Shape& shape) : strides(broadcast_strides(shape, shape.size())) {}

  Cursor& along(int64_t axis, int64_t start, int64_t step) {
    offset = start * strides[axis];
    strides[axis] *= step;
    return *this;
  }

  int64_t offset = 0;
  Shape strides;
};

}  // namespace

Shape broadcast_strides(const Shape& shape, size_t rank) {
  Shape strides(rank);
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    strides[rank - back] = size == 1 ? 0 : stride;
    stride *= size;
  }
  return strides;
}

Walk::Walk(const Shape& whole, const std::vector<Shape>& whole_strides) : strides(whole_strides.size()) {
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (whole[axis] == 1) continue;
    bool joins = !shape.empty();
    for (size_t tensor = 0; joins && tensor < strides.size(); ++tensor)
      joins = strides[tensor].back() == whole_strides[tensor][axis] * whole[axis];
    if (!joins) shape.push_back(1);
    shape.back() *= whole[axis];
    for (size_t tensor = 0; tensor < strides.size(); ++tensor) {
      strides[tensor].resize(shape.size());
      strides[tensor].back() = whole_strides[tensor][axis];
    }
  }
  if (!shape.empty()) return;
  shape = {1};
  for (Shape& each : strides) each = {0};
}

Walk broadcast_walk(const Step& step) {
  const Shape& shape = step.outputs[0].shape;
  std::vector<Shape> strides;
  strides.reserve(step.inputs.size());
  for (const Tensor& input : step.inputs) strides.push_back(broadcast_strides(input.shape, shape.size()));
  return {shape, strides};
}

Walk batch_walk(const Step& step) {
  const Shape& shape = step.outputs[0].shape;
  std::vector<Shape> strides;
  for (const Shape& each : {step.inputs[0].shape, step.inputs[1].shape, shape})
    strides.push_back(broadcast_strides(each, shape.size()));
  return {{shape.begin(), shape.end() - 2}, strides};
}

Move whole_move(const Step& step) { return {0, {{step.outputs[0].elements()}, {{1}, {1}}}}; }

std::vector<Move> moves_of(const Step& step) {
  const Shape& result = step.outputs[0].shape;
  const Shape& first = step.inputs[0].shape;
  std::vector<Move> moves;
  const auto take = [&](const Cursor& from) {
    moves.push_back({0, {result, {from.strides, Cursor(result).strides}}, from.offset, 0});
  };
  const auto put = [&](size_t input, const Cursor& to) {
    const Shape& shape = step.inputs[input].shape;
    if (element_count(shape) > 0)
      moves.push_back({input, {shape, {Cursor(shape).strides, to.strides}}, 0, to.offset});
  };

  Cursor from(first);
  if (const auto transpose = match<op::Transpose>(step.node)) {
    for (size_t axis = 0; axis < result.size(); ++axis)
      from.strides[axis] = Cursor(first).strides[transpose->order[axis]];
    take(from);
  } else if (const auto narrow = match<op::Narrow>(step.node)) {
    take(from.along(narrow->axis, narrow->start, narrow->step));
  } else if (const auto overwrite = match<op::Overwrite>(step.node)) {
    moves.push_back(whole_move(step));
    put(1, Cursor(result).along(overwrite->axis, overwrite->start, overwrite->step));
  } else if (const auto concat = match<op::Concat>(step.node)) {
    int64_t start = 0;
    for (size_t input = 0; input < step.inputs.size(); start += step.inputs[input++].shape[concat->axis])
      put(input, Cursor(result).along(concat->axis, start, 1));
  } else {
    INGOT_ASSERT(step.node->op == op::Expand::kName);
    from.strides = broadcast_strides(first, result.size());
    take(from);
  }
  return moves;
}

}  // namespace ingot
