#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/arrays/slicing.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/ops/windows.h"

namespace ingot::pt2 {
namespace {

// x is [batch, pixels..., channels], and the weight [outputs, channels / groups, pixels...].
Array convolve(const Array& x, const Array& weight, const Slides& slides, const Formula& groups) {
  const Formula &outputs = weight.size(0), &inputs = weight.size(1);
  const Formula each = floor_divide(outputs, groups);
  if (inputs == 1 && groups != 1 && slides.size() < 3) {
    const Array apart = unsqueeze(x, -1);
    const Array repeated =
        reshape(expand(apart, with_size(apart.shape, -1, each)), with_size(x.shape, -1, outputs));
    return pool(repeated, slides, false, move_axis(squeeze(weight, 1), 0, -1));
  }
  Array matrix = reshape(move_axis(weight, 1, -1), {outputs, product(std::span(weight.shape).subspan(1))});
  if (groups != 1 && matrix.is_constant())
    matrix = whole(*x.graph, x.graph->shared(dense(matrix)), matrix.type);
  std::vector<Array> parts;
  for (int64_t group = 0; group < loop_length(groups, "the number of groups"); ++group) {
    const Array part = patches(narrow(x, {-1, inputs * group, inputs}), slides);
    parts.push_back(linear(part, narrow(matrix, {0, each * group, each})));
  }
  return concat(parts, -1);
}

// A plain convolution, with the weight turned around, over the input with zeros between its pixels.
Array convolve_transposed(Array x, Array weight, Slides slides, const Formula& groups) {
  for (int64_t axis = 1; axis <= std::ssize(slides); ++axis) {
    Slide& slide = slides[axis - 1];
    const Formula length = x.size(axis) * slide.stride, reach = (slide.size - 1) * slide.dilation;
    x = reshape(pad(unsqueeze(x, axis + 1), axis + 1, 0, slide.stride - 1), with_size(x.shape, axis, length));
    const Formula before = reach - slide.before;
    x = pad(x, axis, before, slide.count + reach - before - length);
    slide = {slide.size, 1, slide.dilation, 0, 0, slide.count};
    weight = flip(weight, axis + 1);
  }
  const Formula inputs = floor_divide(weight.size(0), groups), outputs = weight.size(1);
  const Array grouped =
      reshape(weight, {groups, inputs, outputs, product(std::span(weight.shape).subspan(2))});
  const Sizes turned = with_size(with_size(weight.shape, 0, groups * outputs), 1, inputs);
  return convolve(x, reshape(move_axis(grouped, 1, 2), turned), slides, groups);
}

Results convolution(const OpCall& call) {
  const Array weight = call.tensor("weight");
  if (weight.rank() < 3) refuse("expected a weight of at least three dimensions");
  const Slides slides = slides_of(call, {weight.shape.begin() + 2, weight.shape.end()}, {1});
  const Array x = channels_last(call.self(), std::ssize(slides));
  const bool is_transposed = call.flag("transposed") || call.name().starts_with("conv_transpose");
  const Formula groups = call.size("groups", 1);
  const Array result =
      is_transposed ? convolve_transposed(x, weight, slides, groups) : convolve(x, weight, slides, groups);
  return channels_first(call.has("bias") ? result + call.tensor("bias") : result);
}

Results im2col(const OpCall& call) {
  const Shape sizes = call.per_axis("kernel_size", 2, {});
  const Array x = channels_last(call.self(), 2);
  Slides slides = slides_of(call, {sizes.begin(), sizes.end()}, {1});
  for (int64_t axis = 0; axis < 2; ++axis) {
    Slide& slide = slides[axis];
    slide.count = floor_divide(x.size(axis + 1) + slide.before * 2 - (slide.size - 1) * slide.dilation - 1,
                               slide.stride) +
                  1;
  }
  const Sizes apart = {x.size(0), slides[0].count * slides[1].count, sizes[0] * sizes[1], x.size(-1)};
  return permute(reshape(patches(x, slides), apart), {0, 3, 2, 1});
}

constexpr Lowering kConvolutionOps[] = {
    {"convolution _convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
     convolution},
    {"im2col", im2col},
};

}  // namespace

Lowerings convolution_ops() { return kConvolutionOps; }

}  // namespace ingot::pt2
