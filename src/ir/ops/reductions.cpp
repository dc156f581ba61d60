#include "ir/ops/reductions.h"

namespace ingot::op {
namespace {

// The shape of the only input.
Shape shape_with(const Operands& in, int64_t axis) {
  in.expect_at_most(1);
  Shape shape = in.fixed(0);
  if (shape[in.axis(0, axis)] == 0) refuse("axis {} is empty", axis);
  return shape;
}

Shape rows(const Operands& in) { return shape_with(in, std::ssize(in.fixed(0)) - 1); }

}  // namespace

Types Reduce::infer(const Operands& in) const {
  Shape shape = shape_with(in, axis);
  shape[axis] = 1;
  if (reduction == Reduction::kMean) in.tensor(0);
  return {fixed_type(reduction >= Reduction::kArgMaximum ? DType::kI32 : in.dtype(0), shape)};
}

Types Cumulate::infer(const Operands& in) const { return {fixed_type(in.dtype(0), shape_with(in, axis))}; }

Types Softmax::infer(const Operands& in) { return {fixed_type(in.tensor(0).dtype, rows(in))}; }

Types TopK::infer(const Operands& in) const {
  Shape shape = rows(in);
  if (count > shape.back()) refuse("cannot take {} out of {}", count, shape.back());
  shape.back() = count;
  return {fixed_type(in.dtype(0), shape), fixed_type(DType::kI32, shape)};
}

}  // namespace ingot::op
