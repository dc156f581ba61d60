// A SPIR-V module, cut into its parts. It is one of Ingot's own shaders, so nothing is validated.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#define SPV_ENABLE_UTILITY_CODE
#include <spirv/unified1/spirv.hpp>

namespace ingot::ptx {

using Id = uint32_t;

struct Instruction {
  spv::Op op = spv::OpNop;
  Id type = 0;
  Id result = 0;
  std::span<const uint32_t> operands;
};

struct Block {
  Id label = 0;
  std::vector<Instruction> instructions;

  // Null unless the block is the header of a loop.
  const Instruction* loop_merge() const;
};

struct Routine {
  Id result_type = 0;
  std::vector<Id> parameters;
  std::vector<Block> blocks;  // each loop's lie between its header and its merge block

  size_t index_of(Id label) const;
};

class Spirv {
 public:
  // The words outlive it.
  explicit Spirv(std::span<const uint32_t> words);

  // Its operand, or 0 for one that has none.
  std::optional<uint32_t> decoration(Id id, spv::Decoration kind, int member = -1) const;
  // Adds the variables and parameters that these blocks, or the routines that they call, may store to.
  void add_stored(std::span<const Block> blocks, std::set<Id>& stored) const;

  Id id_bound = 0;
  Id entry = 0;
  std::vector<Instruction> globals;  // types, constants and variables
  std::map<Id, Routine> routines;

 private:
  Id root_of(Id pointer) const;

  std::map<std::tuple<Id, spv::Decoration, int>, uint32_t> decorations_;
  std::map<Id, Id> bases_;  // of access chains
};

}  // namespace ingot::ptx
