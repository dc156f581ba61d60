#include "compiler/pt2/arrays/functions.h"
#include "compiler/pt2/arrays/products.h"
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

// Without dilation or groups, no zeros need be multiplied: the results of each phase of the stride are the
// outputs of a plain convolution with every so many taps.
Array convolve_by_phases(Array x, Array weight, const Slides& slides) {
  const int64_t axes = std::ssize(slides);
  const Formula inputs = weight.size(0), outputs = weight.size(1);
  Slides plain;
  Sizes apart = {inputs, outputs}, phased = {x.size(0)}, joined = phased, taps, phases;
  Shape weight_order, result_order = {0};
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Slide& slide = slides[axis];
    const Formula count = floor_divide(slide.size + (slide.stride - 1), slide.stride),
                  windows = x.size(axis + 1) + count - 1;
    weight = pad(weight, axis + 2, 0, count * slide.stride - slide.size);
    plain.push_back({count, 1, 1, count - 1, count - 1, windows});
    apart.insert(apart.end(), {count, slide.stride});
    taps.push_back(count), phases.emplace_back(slide.stride), phased.push_back(windows),
        joined.push_back(windows * slide.stride);
    weight_order.push_back(3 + 2 * axis);
    result_order.insert(result_order.end(), {1 + axis, 1 + axes + axis});
  }
  weight = reshape(weight, apart);
  weight_order.insert(weight_order.end(), {1, 0});
  for (int64_t axis = 0; axis < axes; ++axis) {
    weight = flip(weight, 2 + 2 * axis);
    weight_order.push_back(2 + 2 * axis);
  }
  taps.insert(taps.begin(), {product(phases) * outputs, inputs});
  phased.insert(phased.end(), phases.begin(), phases.end());
  phased.push_back(outputs), joined.push_back(outputs), result_order.push_back(1 + 2 * axes);
  x = reshape(permute(reshape(convolve(x, reshape(permute(weight, weight_order), taps), plain, 1), phased),
                      result_order),
              joined);
  for (int64_t axis = 0; axis < axes; ++axis)
    x = pad(x, axis + 1, 0 - slides[axis].before,
            slides[axis].count + slides[axis].before - joined[axis + 1]);
  return x;
}

// A plain convolution, with the weight turned around, over the input with zeros between its pixels.
Array convolve_transposed(Array x, Array weight, Slides slides, const Formula& groups) {
  if (groups == 1 && std::ranges::all_of(slides, [](const Slide& slide) { return slide.dilation == 1; }))
    return convolve_by_phases(x, weight, slides);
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

// Adds the patches up again, on an image that still has its padding.
Results col2im(const OpCall& call) {
  Graph& graph = call.graph();
  const Shape sizes = call.per_axis("kernel_size", 2, {});
  const Slides slides = slides_of(call, {sizes.begin(), sizes.end()}, {1});
  Sizes padded;
  std::vector<Array> taps;
  for (const Slide& slide : slides) {
    padded.push_back(slide.count + slide.before * 2);
    const Formula count =
        floor_divide(padded.back() - (slide.size - 1) * slide.dilation - 1, slide.stride) + 1;
    taps.push_back(unsqueeze(places(graph, slide.size, 0, slide.dilation), 1) +
                   places(graph, count, 0, slide.stride));
  }
  const Array targets =
      flattened(unsqueeze(unsqueeze(taps[0], 1), 3) * whole_number(graph, padded[1]) + unsqueeze(taps[1], 1));
  const Sizes shape = call.shape();
  const Formula planes = product(std::span(shape).first(shape.size() - 2));
  const Array zeros = filled(graph, {planes, product(padded)}, 0, call.type());
  const Array image =
      put(zeros, 1, targets, reshape(call.self(), {planes, targets.size(0)}), {.accumulate = true});
  return narrow(
      narrow(reshape(image, {planes, padded[0], padded[1]}), {1, slides[0].before, slides[0].count}),
      {2, slides[1].before, slides[1].count});
}

constexpr Lowering kConvolutionOps[] = {
    {"convolution _convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
     convolution},
    {"im2col", im2col},
    {"col2im", col2im},
};

}  // namespace

Lowerings convolution_ops() { return kConvolutionOps; }

}  // namespace ingot::pt2
