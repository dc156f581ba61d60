// Metal devices, on macOS 10.15 and later.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu::metal {

// Whether this is macOS, or INGOT_METAL_LIBRARY names a library to open in the framework's place.
bool is_present();

// Refuses, with the remedy, if there is no Metal or it is too old.
std::shared_ptr<Driver> load_driver();

}  // namespace ingot::gpu::metal
