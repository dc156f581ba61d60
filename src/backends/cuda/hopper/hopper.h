#pragma once

#include "backends/cuda/context.h"
#include "backends/gpu/specialist.h"

namespace ingot::gpu::hopper {

// The kernels in CUDA C++, for a device of compute capability 9.0. Null if the program was built without them
// or the driver cannot load them.
std::unique_ptr<Specialist> make_specialist(std::shared_ptr<const cuda::Context> context, Device& device);

}  // namespace ingot::gpu::hopper
