#include "ir/ops/image.h"

namespace ingot::op {

Sizes Window::slide(const Operands& in) const {
  // Places must fit 32 bits.
  constexpr int64_t kLargest = 1 << 30;
  Sizes shape = in.shape(0);
  if (shape.size() != 4) refuse("expected an image, found {}", to_string(shape));
  if (in.tensor(0).shape.back() == 0) refuse("expected at least one channel");
  const auto pair = [&](const char* name, const Shape& field, int64_t least) {
    Sizes list = in.sizes(name, field);
    const auto fits = [&](const Formula& x) {
      return may_be_at_most(least, x) && may_be_at_most(x, kLargest);
    };
    if (list.size() != 2 || !std::ranges::all_of(list, fits)) refuse("the window is malformed");
    return list;
  };
  const Sizes sizes = pair("size", size, 1), strides = pair("stride", stride, 1),
              dilations = pair("dilation", dilation, 1), befores = pair("before", before, 0),
              afters = pair("after", after, 0);
  if (!may_be_at_most(product(sizes), kLargest)) refuse("the window is malformed");
  for (const size_t axis : {0, 1}) {
    const Formula padded = befores[axis] + shape[axis + 1] + afters[axis];
    const Formula reach = (sizes[axis] - 1) * dilations[axis] + 1;
    if (!may_be_at_most(reach, padded) || !may_be_at_most(padded, kLargest))
      refuse("a window of {} does not fit into {}", reach.text(), padded.text());
    shape[axis + 1] = floor_divide(padded - reach, strides[axis]) + 1;
  }
  return shape;
}

Types Patches::infer(const Operands& in) const {
  in.expect_at_most(1);
  Sizes shape = window.slide(in);
  shape.back() = shape.back() * product(in.sizes("size", window.size));
  return {checked_type(DType::kF32, shape)};
}

Types Pool::infer(const Operands& in) const {
  in.expect_at_most(maximum ? 1 : 2);
  const Sizes shape = window.slide(in), size = in.sizes("size", window.size);
  if (in.has(1)) in.expect_like(1, {size[0], size[1], shape.back()});
  return {checked_type(DType::kF32, shape)};
}

}  // namespace ingot::op
