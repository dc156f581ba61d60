#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {
namespace {

// Those of window.glsl.
std::vector<Word> window_parameters(const Step& step, const op::Window& window) {
  const Shape &x = step.inputs[0].shape, &y = step.outputs[0].shape;
  return {element_count(y),
          x[1],
          x[2],
          x[3],
          y[1],
          y[2],
          window.taps(),
          window.size[1],
          window.stride[0],
          window.stride[1],
          window.dilation[0],
          window.dilation[1],
          window.before[0],
          window.before[1]};
}

}  // namespace

void patches(Planner& planner, const Step& step, const Plan& /*plan*/) {
  planner.launch_over(step.outputs[0].elements(),
                      {.shader = "patches",
                       .parameters = window_parameters(step, step.options<op::Patches>().window),
                       .reads = {step.inputs[0].region},
                       .writes = {step.outputs[0].region}});
}

void pool(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Pool>();
  planner.launch_over(step.outputs[0].elements(),
                      {.shader = "pool",
                       .constants = {options.maximum, static_cast<bool>(step.input(1))},
                       .parameters = window_parameters(step, options.window),
                       .reads = {step.inputs[0].region, step.input(1).region},
                       .writes = {step.outputs[0].region}});
}

}  // namespace ingot::gpu
