// Drivers reset a GPU whose submission runs for about two seconds, so a long program is cut into several.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu {

// Consecutive dispatches.
struct Stretch {
  size_t count = 0;
  double load = 0;  // as a share of what one submission may hold
};

// `kernels` gives the step of each dispatch. A stretch's load exceeds 1 only if it is a single dispatch.
std::vector<Stretch> cut_by_work(const Properties& device, const Plan& plan,
                                 std::span<const KernelTime> kernels);

}  // namespace ingot::gpu
