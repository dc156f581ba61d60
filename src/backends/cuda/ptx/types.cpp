#include "backends/cuda/ptx/types.h"

#include <bit>

#include "base/error.h"
#include "base/numeric.h"

namespace ingot::ptx {

Type::Part Type::part(uint32_t index) const {
  if (op == spv::OpTypeStruct) return members.at(index);
  INGOT_ASSERT(element != nullptr);
  return {element, index * element->words, index * stride};
}

std::vector<Type::Run> Type::runs() const {
  if (op != spv::OpTypeStruct && op != spv::OpTypeArray)
    return words == 3 ? std::vector<Run>{{0, 2}, {8, 1}} : std::vector<Run>{{0, words}};
  std::vector<Run> all;
  for (uint32_t index = 0; index < count; ++index) {
    const Part each = part(index);
    for (const Run& run : each.type->runs()) all.push_back({each.byte + run.byte, run.words});
  }
  return all;
}

void Types::add_members(const Instruction& instruction, Type& type) const {
  for (const Id id : instruction.operands) {
    const Type& member = types_[id];
    const uint32_t byte =
        module_.decoration(instruction.result, spv::DecorationOffset, static_cast<int>(type.count++))
            .value_or(round_up(type.bytes, member.alignment));
    type.members.push_back({&member, type.words, byte});
    type.words += member.words;
    type.bytes = byte + member.bytes;
    type.alignment = std::max(type.alignment, member.alignment);
  }
}

bool Types::define(const Instruction& instruction, std::span<const Words> values) {
  const std::span<const uint32_t> in = instruction.operands;
  Type type{.op = instruction.op};
  const auto repeat = [&](uint32_t count) {
    type.element = &types_[in[0]];
    type.count = count;
    type.stride = module_.decoration(instruction.result, spv::DecorationArrayStride)
                      .value_or(round_up(type.element->bytes, type.element->alignment));
    type.words = count * type.element->words;
    type.bytes = count * type.stride;
    type.alignment = type.element->alignment;
  };
  switch (instruction.op) {
    case spv::OpTypeVoid:
    case spv::OpTypeFunction: break;
    case spv::OpTypeBool:
    case spv::OpTypeInt:
    case spv::OpTypeFloat:
      type.is_half = instruction.op == spv::OpTypeFloat && in[0] == 16;
      INGOT_ASSERT(in.empty() || in[0] == 32 || type.is_half);
      type.words = 1;
      type.bytes = 4;
      break;
    case spv::OpTypeVector:
      type.is_half = types_[in[0]].is_half;
      INGOT_ASSERT(!type.is_half || in[1] == 2);
      repeat(type.is_half ? 1 : in[1]);
      type.alignment = std::bit_ceil(type.bytes);
      break;
    case spv::OpTypeArray: repeat(values[in[1]][0].bits); break;
    case spv::OpTypeRuntimeArray: repeat(0); break;
    case spv::OpTypeStruct: add_members(instruction, type); break;
    case spv::OpTypePointer: type.element = &types_[in[1]]; break;
    case spv::OpTypeCooperativeMatrixKHR:
      INGOT_ASSERT(values[in[2]][0].bits == kTileSize && values[in[3]][0].bits == kTileSize);
      type.is_half = types_[in[0]].is_half;
      type.use = static_cast<spv::CooperativeMatrixUse>(values[in[4]][0].bits);
      repeat(type.is_half ? 4 : 8);
      break;
    default: return false;
  }
  types_[instruction.result] = std::move(type);
  return true;
}

}  // namespace ingot::ptx
