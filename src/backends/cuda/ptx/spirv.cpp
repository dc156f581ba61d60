#include "backends/cuda/ptx/spirv.h"

#include <algorithm>

namespace ingot::ptx {
namespace {

Instruction take_instruction(std::span<const uint32_t>& words) {
  const size_t size = words[0] >> spv::WordCountShift;
  Instruction instruction{.op = static_cast<spv::Op>(words[0] & spv::OpCodeMask)};
  bool has_result = false, has_type = false;
  spv::HasResultAndType(instruction.op, &has_result, &has_type);
  size_t at = 1;
  if (has_type) instruction.type = words[at++];
  if (has_result) instruction.result = words[at++];
  instruction.operands = words.subspan(at, size - at);
  words = words.subspan(size);
  return instruction;
}

}  // namespace

const Instruction* Block::loop_merge() const {
  const auto found = std::ranges::find(instructions, spv::OpLoopMerge, &Instruction::op);
  return found == instructions.end() ? nullptr : &*found;
}

size_t Routine::index_of(Id label) const {
  return std::ranges::find(blocks, label, &Block::label) - blocks.begin();
}

Spirv::Spirv(std::span<const uint32_t> words) : id_bound(words[3]) {
  constexpr size_t kHeaderWords = 5;
  Routine* routine = nullptr;
  for (words = words.subspan(kHeaderWords); !words.empty();) {
    const Instruction next = take_instruction(words);
    const std::span<const uint32_t> in = next.operands;
    switch (next.op) {
      case spv::OpEntryPoint: entry = in[1]; break;
      case spv::OpDecorate:
        decorations_[{in[0], spv::Decoration(in[1]), -1}] = in.size() > 2 ? in[2] : 0;
        break;
      case spv::OpMemberDecorate:
        decorations_[{in[0], spv::Decoration(in[2]), in[1]}] = in.size() > 3 ? in[3] : 0;
        break;
      case spv::OpFunction: routine = &(routines[next.result] = {.result_type = next.type}); break;
      case spv::OpFunctionParameter: routine->parameters.push_back(next.result); break;
      case spv::OpLabel: routine->blocks.push_back({next.result}); break;
      case spv::OpFunctionEnd: routine = nullptr; break;
      default:
        if (next.op == spv::OpAccessChain) bases_[next.result] = in[0];
        if (routine != nullptr) routine->blocks.back().instructions.push_back(next);
        if (routine == nullptr && next.result != 0 && next.op != spv::OpExtInstImport)
          globals.push_back(next);
    }
  }
}

std::optional<uint32_t> Spirv::decoration(Id id, spv::Decoration kind, int member) const {
  const auto found = decorations_.find({id, kind, member});
  return found == decorations_.end() ? std::nullopt : std::optional(found->second);
}

Id Spirv::root_of(Id pointer) const {
  const auto base = bases_.find(pointer);
  return base == bases_.end() ? pointer : root_of(base->second);
}

void Spirv::add_stored(std::span<const Block> blocks, std::set<Id>& stored) const {
  for (const Block& block : blocks) {
    for (const Instruction& each : block.instructions) {
      if (each.op == spv::OpStore) stored.insert(root_of(each.operands[0]));
      if (each.op != spv::OpFunctionCall) continue;
      const Routine& callee = routines.at(each.operands[0]);
      add_stored(callee.blocks, stored);
      for (size_t index = 0; index < callee.parameters.size(); ++index) {
        if (stored.contains(callee.parameters[index])) stored.insert(root_of(each.operands[1 + index]));
      }
    }
  }
}

}  // namespace ingot::ptx
