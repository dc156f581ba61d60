#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {

void depthwise(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Depthwise>();
  const Shape& x = step.inputs[0].shape;
  const Tensor& y = step.outputs[0];
  launch_elements(planner, step, "depthwise", 3, {options.size_time, options.size_across},
                  {y.elements(), y.shape[1], y.width(), x[0], x[1], x[2], options.stride});
}

void relative_attention(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::RelativeAttention>();
  const Tensor& y = step.outputs[0];
  Launch launch{
      .shader = planner.with_subgroups("relative_attention"),
      .threads = std::max(options.head_size > 128 ? 64 : 32, planner.device().subgroup_size),
      .constants = {options.head_size / 4},
      .parameters = {y.rows(), y.width() / 4, step.inputs[op::RelativeAttention::kR].rows(), options.scale},
      .writes = {y.region},
      .groups = {y.width() / options.head_size, y.rows(), 1}};
  for (const Tensor& input : step.inputs) launch.reads.push_back(input.region);
  planner.launch(launch);
}

}  // namespace ingot::gpu
