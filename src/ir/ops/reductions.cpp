#include "ir/ops/reductions.h"

namespace ingot::op {
namespace {

// The shape of the only input.
Sizes shape_with(const Operands& in, int64_t axis) {
  in.expect_at_most(1);
  in.axis(0, axis);
  return in.shape(0);
}

Sizes rows(const Operands& in) { return shape_with(in, std::ssize(in.shape(0)) - 1); }

}  // namespace

Types Reduce::infer(const Operands& in) const {
  Sizes shape = shape_with(in, axis);
  const bool is_empty = std::exchange(shape[axis], 1) == 0;
  if (is_empty && reduction >= Reduction::kMaximum && product(shape) != 0) refuse("axis {} is empty", axis);
  if (reduction == Reduction::kMean) in.tensor(0);
  return {checked_type(reduction >= Reduction::kArgMaximum ? DType::kI32 : in.dtype(0), shape)};
}

Types Cumulate::infer(const Operands& in) const {
  expect_running(arithmetic);
  return {checked_type(in.dtype(0), shape_with(in, axis))};
}

Types Softmax::infer(const Operands& in) { return {checked_type(in.tensor(0).dtype, rows(in))}; }

Types TopK::infer(const Operands& in) const {
  Sizes shape = rows(in);
  const Formula taken = in.size("count", count);
  if (!may_be_at_most(taken, shape.back()))
    refuse("cannot take {} out of {}", taken.text(), shape.back().text());
  shape.back() = taken;
  return {checked_type(in.dtype(0), shape), checked_type(DType::kI32, shape)};
}

}  // namespace ingot::op
