// Vulkan devices, through a loader that is opened at run time: Ingot starts on machines that have none.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu::vulkan {

// Refuses, with the remedy, if there is no loader or no driver.
std::shared_ptr<Driver> load_driver();

}  // namespace ingot::gpu::vulkan
