// Turns preprocessed GLSL into the Metal Shading Language. docs/contributing/metal.md says which it takes.
//
// Function bodies are already C++, given the prelude. What MSL lacks is variables outside functions, so those
// become locals of the kernel, and the functions become methods of a struct that refers to them all. Function
// constants cannot size an array, so specialization constant N becomes the macro CONSTANT_N.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu::metal {

// The last of Metal's 31 buffers holds what Vulkan calls push constants.
inline constexpr uint64_t kParametersIndex = 30;

// The source of the kernel ingot_NAME. It fails, quoting the declaration, on GLSL that it does not take.
std::string translate(const Shader& shader);

}  // namespace ingot::gpu::metal
