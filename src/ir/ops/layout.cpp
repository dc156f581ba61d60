#include "ir/ops/layout.h"

#include "ir/printer.h"

namespace ingot::op {
namespace {

bool may_lie_in(const Formula& value, const Formula& least, const Formula& most) {
  return may_be_at_most(least, value) && may_be_at_most(value, most);
}

bool fits_32_bits(const Formula& value) { return may_lie_in(value, INT32_MIN, INT32_MAX); }

void expect_within(const Formula& start, const Formula& count, int64_t step, const Formula& size) {
  const auto inside = [&](const Formula& place) { return may_lie_in(place, 0, size - 1); };
  const bool sane = may_lie_in(count, 0, size) && step != 0 && fits_32_bits(step) && fits_32_bits(start);
  if (!sane || (!may_equal(count, 0) && (!inside(start) || !inside(start + (count - 1) * step)))) {
    refuse("{} places from {} in steps of {} do not lie within {}", count.text(), start.text(), step,
           size.text());
  }
}

void expect_same_but_for(const Operands& in, size_t index, size_t axis) {
  Sizes expected = in.shape(0);
  const Sizes& found = in.shape(index);
  if (found.size() == expected.size()) expected[axis] = found[axis];
  in.expect_like(index, expected, in.dtype(0));
}

// Checks the first two inputs of `gather` or `scatter`, and returns the shape of what they select.
Sizes selected_shape(const Operands& in) {
  const Sizes &x = in.shape(0), &indices = in.shape(1);
  const auto agrees = [&](size_t axis) {
    return may_equal(indices[axis], 1) || may_equal(indices[axis], x[axis]);
  };
  if (x.size() != 3 || indices.size() != 3 || in.dtype(1) != DType::kI32 || !agrees(0) || !agrees(2)) {
    refuse("{} cannot index {}", to_string(indices), to_string(x));
  }
  return {x[0], indices[1], x[2]};
}

}  // namespace

Types View::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Type result = checked_type(in.dtype(0), in.sizes("shape", shape));
  if (!may_equal(product(result.shape), product(in.shape(0)))) {
    refuse("{} cannot be seen as {}", to_string(in.shape(0)), to_string(result.shape));
  }
  return {result};
}

Types Transpose::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Sizes& from = in.shape(0);
  Sizes to;
  for (const int64_t axis : order) {
    if (order.size() == from.size() && std::ranges::count(order, axis) == 1)
      to.push_back(from[in.axis(0, axis)]);
  }
  if (to.size() != from.size()) refuse("{} is no order of {} axes", to_string(order), from.size());
  return {{in.dtype(0), to}};
}

Types Narrow::infer(const Operands& in) const {
  in.expect_at_most(1);
  Sizes shape = in.shape(0);
  const Formula places = in.size("count", count);
  expect_within(in.size("start", start), places, step, shape[in.axis(0, axis)]);
  shape[axis] = places;
  return {checked_type(in.dtype(0), shape)};
}

Types Overwrite::infer(const Operands& in) const {
  in.expect_at_most(2);
  expect_same_but_for(in, 1, in.axis(0, axis));
  expect_within(in.size("start", start), in.shape(1)[axis], step, in.shape(0)[axis]);
  return {{in.dtype(0), in.shape(0)}};
}

Types Expand::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Type result = checked_type(in.dtype(0), in.sizes("shape", shape));
  if (!may_equal(in.broadcast(in.shape(0), result.shape), result.shape)) {
    refuse("{} cannot be expanded to {}", to_string(in.shape(0)), to_string(result.shape));
  }
  return {result};
}

Types Concat::infer(const Operands& in) const {
  Sizes shape = in.shape(0);
  const size_t along = in.axis(0, axis);
  for (size_t index = 1; index < in.count(); ++index) {
    expect_same_but_for(in, index, along);
    shape[along] = shape[along] + in.shape(index)[along];
  }
  return {checked_type(in.dtype(0), shape)};
}

Types Iota::infer(const Operands& in) const {
  in.expect_at_most(0);
  const Formula first = in.size("start", start), places = in.size("count", count),
                stride = in.size("step", step);
  const Type result = checked_type(DType::kI32, {places});
  if (!fits_32_bits(first) || !fits_32_bits(stride) ||
      (!may_equal(places, 0) && !fits_32_bits(first + (places - 1) * stride))) {
    refuse("{} integers from {} in steps of {} do not fit 32 bits", places.text(), first.text(),
           stride.text());
  }
  return {result};
}

Types Gather::infer(const Operands& in) {
  in.expect_at_most(2);
  return {checked_type(in.dtype(0), selected_shape(in))};
}

Types Scatter::infer(const Operands& in) const {
  expect_running(arithmetic);
  in.expect_at_most(3);
  in.expect_like(2, selected_shape(in), in.dtype(0));
  return {{in.dtype(0), in.shape(0)}};
}

}  // namespace ingot::op
