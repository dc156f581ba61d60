#pragma once

#include "backends/gpu/device.h"
#include "backends/gpu/metal/api.h"

namespace ingot::gpu::metal {

// The last of Metal's 31 buffers holds what Vulkan calls push constants.
inline constexpr uint64_t kParametersIndex = 30;

struct MetalPipeline : Pipeline {
  Owned state;
  uint64_t threads = 0;
};

// Compiles the shader's source; the system keeps the results from one run to the next. The first constant is
// the size of a work group. Null, after a notice with the compiler's words, if it fails.
std::unique_ptr<MetalPipeline> build_pipeline(Id device, const Shader& shader,
                                              std::span<const uint32_t> constants);

}  // namespace ingot::gpu::metal
