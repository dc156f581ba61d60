#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {

void launch_norm(Planner& planner, const op::Norm& norm, const Tensor& x, const Tensor& gain,
                 const Tensor& shift, Region result) {
  const int64_t runs = x.elements() / gain.width();
  // A few long runs are a matter of latency, so each invocation then takes few features.
  const bool is_urgent = runs <= planner.device().compute_units && !planner.device().is_software();
  const auto wanted = static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(gain.width() / 2, kBaselineThreads, 1024)));
  planner.launch({.shader = planner.with_subgroups("norm"),
                  .threads = is_urgent ? planner.threads_up_to(wanted) : kBaselineThreads,
                  .constants = {norm.centred, static_cast<bool>(shift)},
                  .parameters = {runs, gain.width(), norm.epsilon},
                  .reads = {x.region, gain.region, shift.region},
                  .writes = {result},
                  .groups = {std::min(runs, kMostGroups), 1, 1}});
}

void norm(Planner& planner, const Step& step, const Plan& /*plan*/) {
  launch_norm(planner, step.options<op::Norm>(), step.inputs[0], step.inputs[1], step.input(2),
              step.outputs[0].region);
}

}  // namespace ingot::gpu
