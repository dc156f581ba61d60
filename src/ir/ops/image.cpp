#include "ir/ops/image.h"

#include "ir/printer.h"

namespace ingot::op {

Shape Window::slide(const Operands& in) const {
  // Places must fit 32 bits.
  constexpr int64_t kLargest = 1 << 30;
  const auto is_pair = [](const Shape& list, int64_t least) {
    return list.size() == 2 && std::ranges::min(list) >= least && std::ranges::max(list) <= kLargest;
  };
  Shape shape = in.fixed(0);
  if (shape.size() != 4) refuse("expected an image, found {}", to_string(shape));
  in.width(0);
  if (!is_pair(size, 1) || !is_pair(stride, 1) || !is_pair(dilation, 1) || !is_pair(before, 0) ||
      !is_pair(after, 0) || taps() > kLargest) {
    refuse("the window is malformed");
  }
  for (const size_t axis : {0, 1}) {
    const int64_t padded = before[axis] + shape[axis + 1] + after[axis];
    const int64_t reach = (size[axis] - 1) * dilation[axis] + 1;
    if (padded < reach || padded > kLargest) refuse("a window of {} does not fit into {}", reach, padded);
    shape[axis + 1] = (padded - reach) / stride[axis] + 1;
  }
  return shape;
}

Types Patches::infer(const Operands& in) const {
  in.expect_at_most(1);
  Shape shape = window.slide(in);
  shape.back() *= window.taps();
  return {fixed_type(DType::kF32, shape)};
}

Types Pool::infer(const Operands& in) const {
  in.expect_at_most(maximum ? 1 : 2);
  const Shape shape = window.slide(in);
  if (in.has(1)) in.expect(1, {window.size[0], window.size[1], shape.back()});
  return {fixed_type(DType::kF32, shape)};
}

}  // namespace ingot::op
