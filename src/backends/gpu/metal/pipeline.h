#pragma once

#include "backends/gpu/metal/api.h"
#include "backends/gpu/metal/translator.h"

namespace ingot::gpu::metal {

class Archive;

struct MetalPipeline : Pipeline {
  Owned state;
  uint64_t threads = 0;
};

// Compiles the shader's source, and takes its pipeline from the archive if that has it. The first constant is
// the size of a work group. Null, after a notice with the compiler's words, if it fails.
std::unique_ptr<MetalPipeline> build_pipeline(Id device, const Shader& shader,
                                              std::span<const uint32_t> constants,
                                              Archive* archive = nullptr);

}  // namespace ingot::gpu::metal
