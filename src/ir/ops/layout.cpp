#include "ir/ops/layout.h"

#include "ir/printer.h"

namespace ingot::op {
namespace {

bool fits_32_bits(int64_t value) { return value >= INT32_MIN && value <= INT32_MAX; }

void expect_within(int64_t start, int64_t count, int64_t step, int64_t size) {
  const auto inside = [&](int64_t place) { return place >= 0 && place < size; };
  const bool sane = count >= 0 && count <= size && step != 0 && fits_32_bits(step) && fits_32_bits(start);
  if (!sane || (count > 0 && (!inside(start) || !inside(start + (count - 1) * step)))) {
    refuse("{} places from {} in steps of {} do not lie within {}", count, start, step, size);
  }
}

void expect_same_but_for(const Operands& in, size_t index, size_t axis) {
  Shape expected = in.fixed(0);
  const Shape found = in.fixed(index);
  if (found.size() == expected.size()) expected[axis] = found[axis];
  in.expect(index, {expected.begin(), expected.end()}, in.dtype(0));
}

// Checks the first two inputs of `gather` or `scatter`, and returns the shape of what they select.
Shape selected_shape(const Operands& in) {
  const Shape x = in.fixed(0), indices = in.fixed(1);
  const auto agrees = [&](size_t axis) { return indices[axis] == 1 || indices[axis] == x[axis]; };
  if (x.size() != 3 || indices.size() != 3 || in.dtype(1) != DType::kI32 || !agrees(0) || !agrees(2)) {
    refuse("{} cannot index {}", to_string(indices), to_string(x));
  }
  return {x[0], indices[1], x[2]};
}

}  // namespace

Types View::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Type result = fixed_type(in.dtype(0), shape);
  if (element_count(shape) != element_count(in.fixed(0))) {
    refuse("{} cannot be seen as {}", to_string(in.fixed(0)), to_string(shape));
  }
  return {result};
}

Types Transpose::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Shape from = in.fixed(0);
  Shape to;
  for (const int64_t axis : order) {
    if (std::ranges::count(order, axis) == 1) to.push_back(from[in.axis(0, axis)]);
  }
  if (order.size() != from.size() || to.size() != from.size()) {
    refuse("{} is no order of {} axes", to_string(order), from.size());
  }
  return {fixed_type(in.dtype(0), to)};
}

Types Narrow::infer(const Operands& in) const {
  in.expect_at_most(1);
  Shape shape = in.fixed(0);
  expect_within(start, count, step, shape[in.axis(0, axis)]);
  shape[axis] = count;
  return {fixed_type(in.dtype(0), shape)};
}

Types Overwrite::infer(const Operands& in) const {
  in.expect_at_most(2);
  expect_same_but_for(in, 1, in.axis(0, axis));
  expect_within(start, in.fixed(1)[axis], step, in.fixed(0)[axis]);
  return {fixed_type(in.dtype(0), in.fixed(0))};
}

Types Expand::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Type result = fixed_type(in.dtype(0), shape);
  if (broadcast(in.tensor(0, in.dtype(0)).shape, result.shape) != result.shape) {
    refuse("{} cannot be expanded to {}", to_string(in.fixed(0)), to_string(shape));
  }
  return {result};
}

Types Concat::infer(const Operands& in) const {
  Shape shape = in.fixed(0);
  const size_t along = in.axis(0, axis);
  for (size_t index = 1; index < in.count(); ++index) {
    expect_same_but_for(in, index, along);
    shape[along] += in.fixed(index)[along];
  }
  return {fixed_type(in.dtype(0), shape)};
}

Types Iota::infer(const Operands& in) const {
  in.expect_at_most(0);
  const Type result = fixed_type(DType::kI32, {count});
  if (!fits_32_bits(start) || !fits_32_bits(step) ||
      (count > 0 && !fits_32_bits(start + (count - 1) * step))) {
    refuse("{} integers from {} in steps of {} do not fit 32 bits", count, start, step);
  }
  return {result};
}

Types Gather::infer(const Operands& in) {
  in.expect_at_most(2);
  return {fixed_type(in.dtype(0), selected_shape(in))};
}

Types Scatter::infer(const Operands& in) {
  in.expect_at_most(3);
  const Shape updates = selected_shape(in);
  in.expect(2, {updates.begin(), updates.end()}, in.dtype(0));
  return {fixed_type(in.dtype(0), in.fixed(0))};
}

}  // namespace ingot::op
