#pragma once

#include "backends/gpu/device.h"

namespace ingot {

// `name` is what --device calls it, such as "vulkan:0".
std::unique_ptr<Backend> make_gpu_backend(std::unique_ptr<gpu::Device> device, std::string name);

}  // namespace ingot
