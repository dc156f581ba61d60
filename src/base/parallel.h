#pragma once

#include <cstdint>
#include <functional>

#include "os/machine.h"

namespace ingot {

using os::available_cores;

// Calls body(first, last) on ranges of at most `grain` that cover [0, count), on all cores, and rethrows the
// first exception. It starts threads, so it suits exporting and loading; kernels have their own pool.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

}  // namespace ingot
