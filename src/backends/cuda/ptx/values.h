// Translates the instructions that do not branch.
#pragma once

#include "backends/cuda/ptx/tiles.h"

namespace ingot::ptx {

class Values {
 public:
  // Constant i specializes constant_id i. Defines the module's types, constants and variables.
  Values(const Spirv& module, std::span<const uint32_t> constants, Writer& writer);

  void translate(const Instruction& instruction);

  const Type& type(Id id) const { return types_[id]; }
  const Words& words(Id id) const { return words_[id]; }
  void define(Id id, const Type& type, Words words);
  // A parameter becomes its argument.
  void bind(Id parameter, Id argument);
  Pointer& pointer(Id id) { return pointers_[id]; }
  Memory& memory() { return memory_; }
  // Of shared memory and the bindings.
  const std::string& declarations() const { return declarations_; }

 private:
  void define_variable(const Instruction& instruction);
  Words built_in(spv::BuiltIn kind);
  Words constant(const Instruction& instruction);
  Words compute(const Instruction& instruction);
  Words construct(const Type& type, std::span<const Id> parts);
  Words shuffle(const Type& type, std::span<const uint32_t> in);
  std::vector<Words> gather(std::span<const Id> ids) const;
  TilePlace tile_place(Id corner, Id layout, Id stride) const;

  const Spirv& module_;
  std::span<const uint32_t> constants_;
  Writer& writer_;
  Arithmetic arithmetic_{writer_};
  Memory memory_{writer_, arithmetic_};
  Tiles tiles_{writer_, arithmetic_, memory_};
  Types types_{module_};
  // By id. One that is defined again, in the next round of a loop or the next call, replaces the old.
  std::vector<Words> words_;
  std::vector<const Type*> word_types_;
  std::vector<Pointer> pointers_;
  std::set<uint32_t> bindings_;
  std::string declarations_;
};

}  // namespace ingot::ptx
