#pragma once

#include "backends/cuda/hopper/launcher.h"

namespace ingot::gpu::hopper {

// Whether it is a `gated_delta` that `delta_step` takes.
bool is_delta_step(const Plan& plan, const Step& step);

// `y` is as for attention.
void plan_delta_step(Launcher& launcher, Planner& planner, const Plan& plan, const Step& step,
                     const Activations& y);

}  // namespace ingot::gpu::hopper
