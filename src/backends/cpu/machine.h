// What this processor offers.
#pragma once

#include <vector>

#include "backends/cpu/kernels.h"

namespace ingot::cpu {

// The kernels that it can run, fastest first. The last is the baseline.
std::vector<const Kernels*> usable_kernels();

// The cores that this process may use, counting hyperthreads as one, and no more than its container's quota.
int physical_cores();

}  // namespace ingot::cpu
