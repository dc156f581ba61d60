#pragma once

#include <span>
#include <string_view>

namespace ingot::gpu::hopper {

// A module of machine code.
struct Cubin {
  std::string_view name;
  const void* code;
};

// Those that CMakeLists.txt in this folder lists. None if the program was built without NVIDIA's compiler.
std::span<const Cubin> all_cubins();

}  // namespace ingot::gpu::hopper
