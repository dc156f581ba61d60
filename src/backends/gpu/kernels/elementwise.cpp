#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/walk.h"

namespace ingot::gpu {
namespace {

// For a shader that broadcasts the inputs.
void broadcasting(Planner& planner, const Step& step, std::string_view shader, std::vector<Word> constants) {
  Launch launch = with_walk(broadcast_walk(step), kMostAxes, {.constants = std::move(constants)});
  launch_elements(planner, step, shader, step.inputs.size(), std::move(launch.constants),
                  std::move(launch.parameters));
}

}  // namespace

void launch_elements(Planner& planner, const Step& step, std::string_view shader, size_t inputs,
                     std::vector<Word> constants, std::vector<Word> parameters) {
  Launch launch{.shader = shader, .constants = std::move(constants), .parameters = std::move(parameters)};
  for (size_t i = 0; i < inputs; ++i) launch.reads.push_back(step.input(i).region);
  launch.writes = {step.outputs[0].region};
  planner.launch_over(step.outputs[0].elements(), launch);
}

void unary(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unary>();
  launch_elements(planner, step, "unary", 1, {options.activation, false},
                  {step.outputs[0].elements(), options.scale, options.addend()});
}

void gated(Planner& planner, const Step& step, const Plan& /*plan*/) {
  launch_elements(planner, step, "unary", 1, {step.options<op::Gated>().activation, true},
                  {step.outputs[0].elements()});
}

void binary(Planner& planner, const Step& step, const Plan& /*plan*/) {
  broadcasting(planner, step, "binary",
               {step.options<op::Binary>().arithmetic, step.inputs[0].dtype == DType::kI32});
}

void math(Planner& planner, const Step& step, const Plan& /*plan*/) {
  launch_elements(planner, step, "math", 1, {step.options<op::Math>().function},
                  {step.outputs[0].elements()});
}

void fake_quantize(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto [least, most] = step.options<op::FakeQuantize>();
  Launch launch =
      with_walk(broadcast_walk(step), op::FakeQuantize::kMostGridAxes, {.parameters = {least, most}});
  launch_elements(planner, step, "fake_quantize", 3, std::move(launch.constants),
                  std::move(launch.parameters));
}

void where(Planner& planner, const Step& step, const Plan& /*plan*/) {
  broadcasting(planner, step, "where", {});
}

}  // namespace ingot::gpu
