// How a shader's values lie in registers and in memory.
#pragma once

#include "backends/cuda/ptx/spirv.h"
#include "backends/cuda/ptx/writer.h"

namespace ingot::ptx {

// The size of the square tiles that the matrix units take.
inline constexpr int kTileSize = 16;

struct Type {
  struct Part {
    const Type* type = nullptr;
    uint32_t word = 0;  // where it starts in registers
    uint32_t byte = 0;  // and in memory
  };
  // Words that one instruction loads or stores.
  struct Run {
    uint32_t byte = 0;
    uint32_t words = 0;
  };

  // A structure's member, or any other type's element.
  Part part(uint32_t index) const;
  std::vector<Run> runs() const;

  spv::Op op = spv::OpTypeVoid;
  uint32_t words = 0;  // that one thread holds of it; two halves share one
  uint32_t bytes = 0;
  uint32_t alignment = 4;
  bool is_half = false;

  const Type* element = nullptr;  // or what a pointer points to
  uint32_t count = 0;
  uint32_t stride = 0;
  std::vector<Part> members;
  spv::CooperativeMatrixUse use = spv::CooperativeMatrixUseMax;
};

class Types {
 public:
  explicit Types(const Spirv& module) : module_(module), types_(module.id_bound) {}

  // False if the instruction defines no type. `values` has the constants so far, by their ids.
  bool define(const Instruction& instruction, std::span<const Words> values);
  const Type& operator[](Id id) const { return types_[id]; }

 private:
  void add_members(const Instruction& instruction, Type& type) const;

  const Spirv& module_;
  std::vector<Type> types_;
};

}  // namespace ingot::ptx
