#include "backends/gpu/kernels/linear.h"
#include "backends/gpu/specialist.h"

namespace ingot::gpu {
namespace {

// An invocation takes `each` channels.
std::vector<Word> image_parameters(const Image& image, int64_t count, int64_t each = 1) {
  std::vector<Word> words = {count / each, image.channels() / each, image.window.taps()};
  std::ranges::copy(image.parameters(), std::back_inserter(words));
  return words;
}

void write_patches(Planner& planner, const Image& image, Region x, Region patches) {
  const int64_t count =
      element_count(std::span(image.result).first(3)) * image.window.taps() * image.channels();
  planner.launch_over(
      count,
      {.shader = "patches", .parameters = image_parameters(image, count), .reads = {x}, .writes = {patches}});
}

}  // namespace

std::vector<Word> Image::parameters() const {
  return {shape[1],           shape[2],         result[1],        result[2],
          window.size[1],     window.stride[0], window.stride[1], window.dilation[0],
          window.dilation[1], window.before[0], window.before[1]};
}

void patches(Planner& planner, const Step& step, const Plan& /*plan*/) {
  write_patches(planner, {step.options<op::Patches>().window, step.inputs[0].shape, step.outputs[0].shape},
                step.inputs[0].region, step.outputs[0].region);
}

void pool(Planner& planner, const Step& step, const Plan& /*plan*/) {
  constexpr int64_t kMostTapsAtOnce = 7;
  using op::FusedPool;
  const auto [options, activation] = step.options<FusedPool>();
  const Image image{options.window, step.inputs[0].shape, step.outputs[0].shape};
  const Tensor taps = step.input(FusedPool::kTaps), bias = step.input(FusedPool::kBias);
  const int64_t each = image.channels() % 4 == 0 ? 4 : 1, across = options.window.size[1];
  planner.launch_over(step.outputs[0].elements() / each,
                      {.shader = "pool",
                       .constants = {options.maximum, static_cast<bool>(taps), static_cast<bool>(bias),
                                     activation, each > 1, across <= kMostTapsAtOnce ? across : 1},
                       .parameters = image_parameters(image, step.outputs[0].elements(), each),
                       .reads = {step.inputs[0].region, taps.region, bias.region},
                       .writes = {step.outputs[0].region}});
}

void fused_convolution(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::FusedConvolution>();
  const Image image{options.window, step.inputs[op::FusedLinear::kX].shape, step.outputs[0].shape};
  const Matrix& matrix = matrix_of(step.inputs[op::FusedLinear::kMatrix]);
  Product product = product_of(step, options.linear);
  // Only the shaders for many rows find their patches in the image, and only shaders apply `after`.
  const bool is_special = dynamic_cast<const SpecialMatrix*>(&matrix) != nullptr;
  if (!options.is_pointwise() && (is_special || product.tokens <= kMostVectorTokens)) {
    const Region all = planner.scratch(product.tokens * matrix.packing().columns * kElementBytes);
    write_patches(planner, image, std::exchange(product.x, all), all);
  } else if (!options.is_pointwise()) {
    product.image = &image;
  }
  const bool activates_apart = is_special && options.after != op::Activation::kNone;
  if (activates_apart) product.y = planner.scratch(step.outputs[0].elements() * kElementBytes);
  if (!is_special) product.after = options.after;
  multiply(planner, matrix, product);
  if (!activates_apart) return;
  const Node activation{.attributes = to_attributes(op::Unary{options.after})};
  unary(planner, {&activation, {{step.outputs[0].shape, product.y}}, step.outputs}, {});
}

}  // namespace ingot::gpu
