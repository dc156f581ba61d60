#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu {

// Those that CMakeLists.txt in this folder lists.
std::span<const Shader> all_shaders();

}  // namespace ingot::gpu
