// The APIs through which GPUs are reached.
#pragma once

#include "backends/gpu/device.h"

namespace ingot {

// Those worth trying on this system, the native one first.
std::vector<gpu::Platform> present_platforms();

// As --device spells it.
std::string_view name_of(gpu::Platform platform);

// Refuses, with the remedy, if the system lacks it.
std::shared_ptr<gpu::Driver> load_driver(gpu::Platform platform);

}  // namespace ingot
