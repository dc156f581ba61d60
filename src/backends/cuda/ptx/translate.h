// Turns a shader's SPIR-V into PTX, which NVIDIA's driver compiles. So the kernels that every GPU has are
// written once, and CUDA needs no toolkit. Calls are inlined, specialization constants folded, and marked
// loops unrolled.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "backends/gpu/device.h"

namespace ingot::ptx {

inline constexpr const char* kEntry = "shader";

// The kernel's one argument.
struct Arguments {
  uint32_t parameters[32];
  uint64_t bindings[32];
};

// The head of a module. With `overlaps`, which needs Hopper, a kernel may be launched before the one before
// it ends.
std::string header(bool overlaps);

// Constant i specializes constant_id i, and the first is the size of a work group.
std::string translate(const gpu::Shader& shader, std::span<const uint32_t> constants, bool overlaps);

}  // namespace ingot::ptx
