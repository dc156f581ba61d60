// Index arithmetic that the kernels of several back ends share.
#pragma once

#include "runtime/plan.h"

namespace ingot {

// The strides, in elements, with which `shape` is read when broadcast to `rank` dimensions.
Shape broadcast_strides(const Shape& shape, size_t rank);

// A visit to each place of a shape in row-major order, with a position in each of several tensors.
struct Walk {
  // Joins the axes that every tensor steps through as one, and drops those of size 1. At least one is left.
  Walk(const Shape& whole, const std::vector<Shape>& whole_strides);

  // The position in a tensor at the visit's `index`th place.
  int64_t position(size_t tensor, int64_t index) const {
    int64_t sum = 0;
    for (size_t axis = shape.size(); axis-- > 1; index /= shape[axis])
      sum += index % shape[axis] * strides[tensor][axis];
    return sum + index * strides[tensor][0];
  }

  Shape shape;
  std::vector<Shape> strides;  // for each tensor
};

// Over the step's result, with its inputs broadcast.
Walk broadcast_walk(const Step& step);
// Over the matrices of a `matmul`: those of a, of b and of the result.
Walk batch_walk(const Step& step);

// A copy of some of one input into the result. The walk's tensors are the input and the result.
struct Move {
  size_t input = 0;
  Walk walk;
  int64_t from = 0;
  int64_t to = 0;
};

// All of the first input, to a result of the same shape.
Move whole_move(const Step& step);
// What a `transpose`, `narrow`, `overwrite`, `expand` or `concat` comes to, in order. None is empty.
std::vector<Move> moves_of(const Step& step);

// A tensor seen as [outer, length, inner].
struct Around {
  Around(const Shape& shape, int64_t axis)
      : outer(element_count(std::span(shape).first(axis))),
        length(shape[axis]),
        inner(element_count(std::span(shape).subspan(axis + 1))) {}

  int64_t outer, length, inner;
};

}  // namespace ingot
