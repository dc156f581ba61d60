#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu::cuda {

// NVIDIA's GPUs from Ampere on. Refuses if there is no driver.
std::shared_ptr<Driver> load_driver();

}  // namespace ingot::gpu::cuda
