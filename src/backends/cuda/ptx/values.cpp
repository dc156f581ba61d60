#include "backends/cuda/ptx/values.h"

#include "base/error.h"

namespace ingot::ptx {

Values::Values(const Spirv& module, std::span<const uint32_t> constants, Writer& writer)
    : module_(module),
      constants_(constants),
      writer_(writer),
      words_(module.id_bound),
      word_types_(module.id_bound),
      pointers_(module.id_bound) {
  for (const Instruction& global : module.globals) {
    if (!types_.define(global, words_)) translate(global);
  }
}

void Values::define(Id id, const Type& type, Words words) {
  INGOT_ASSERT(words.size() == type.words);
  words_[id] = std::move(words);
  word_types_[id] = &type;
}

void Values::bind(Id parameter, Id argument) {
  words_[parameter] = words_[argument];
  word_types_[parameter] = word_types_[argument];
  pointers_[parameter] = pointers_[argument];
}

void Values::translate(const Instruction& instruction) {
  const std::span<const uint32_t> in = instruction.operands;
  switch (instruction.op) {
    case spv::OpVariable: define_variable(instruction); break;
    case spv::OpAccessChain:
      pointers_[instruction.result] = pointers_[in[0]];
      for (const Id index : in.subspan(1))
        pointers_[instruction.result] = pointers_[instruction.result].at(words_[index][0]);
      break;
    case spv::OpStore: memory_.store(pointers_[in[0]], words_[in[1]]); break;
    case spv::OpCooperativeMatrixStoreKHR:
      tiles_.store(tile_place(in[0], in[2], in[3]), words_[in[1]]);
      break;
    case spv::OpControlBarrier:
    case spv::OpMemoryBarrier:
      writer_.emit(words_[in[0]][0].bits == spv::ScopeSubgroup ? "bar.warp.sync 0xffffffff"
                   : instruction.op == spv::OpControlBarrier   ? "bar.sync 0"
                                                               : "fence.acq_rel.gpu");
      break;
    default: define(instruction.result, types_[instruction.type], compute(instruction));
  }
}

void Values::define_variable(const Instruction& instruction) {
  using enum Pointer::Space;
  const Id id = instruction.result;
  const Type& type = *types_[instruction.type].element;
  Pointer& pointer = pointers_[id];
  switch (instruction.operands[0]) {
    case spv::StorageClassWorkgroup:
      pointer = {kShared, &type, id};
      declarations_ += str(".shared .align 16 .b8 shared{}[{}];\n", id, std::max(type.bytes, 4U));
      break;
    case spv::StorageClassStorageBuffer:
      pointer = {kGlobal, &type, module_.decoration(id, spv::DecorationBinding).value()};
      if (!bindings_.insert(pointer.base).second) break;
      declarations_ += str(".reg .b64 %binding{};\n", pointer.base);
      writer_.emit(
          str("ld.param.u64 %binding{}, [arguments+{}]", pointer.base, kBindingsStart + 8 * pointer.base));
      break;
    case spv::StorageClassPushConstant: pointer = {kArguments, &type}; break;
    default:
      pointer = memory_.new_variable(type);
      if (const auto kind = module_.decoration(id, spv::DecorationBuiltIn))
        memory_.store(pointer, built_in(static_cast<spv::BuiltIn>(*kind)));
      if (instruction.operands.size() > 1) memory_.store(pointer, words_[instruction.operands[1]]);
  }
}

// Work groups have one dimension.
Words Values::built_in(spv::BuiltIn kind) {
  const auto special = [&](std::string_view name) { return writer_.compute(str("mov.u32 $0, %{}", name)); };
  const Word zero = Word::constant(0);
  switch (kind) {
    case spv::BuiltInLocalInvocationId: return {special("tid.x"), zero, zero};
    case spv::BuiltInWorkgroupId: return {special("ctaid.x"), special("ctaid.y"), special("ctaid.z")};
    case spv::BuiltInNumWorkgroups: return {special("nctaid.x"), special("nctaid.y"), special("nctaid.z")};
    case spv::BuiltInSubgroupLocalInvocationId: return writer_.emit("and.b32 $0, #0, 31", {special("tid.x")});
    case spv::BuiltInSubgroupId: return writer_.emit("shr.u32 $0, #0, 5", {special("tid.x")});
    case spv::BuiltInGlobalInvocationId:
      return {writer_.compute("mad.lo.u32 $0, #0, #1, #2",
                              {special("ctaid.x"), Word::constant(constants_[0]), special("tid.x")}),
              special("ctaid.y"), special("ctaid.z")};
    default: fail("the built-in {} has no translation to PTX", static_cast<int>(kind));
  }
}

Words Values::constant(const Instruction& instruction) {
  const bool is_true = instruction.op == spv::OpConstantTrue || instruction.op == spv::OpSpecConstantTrue;
  uint32_t bits = instruction.operands.empty() ? uint32_t{is_true} : instruction.operands[0];
  if (const auto index = module_.decoration(instruction.result, spv::DecorationSpecId);
      index && *index < constants_.size())
    bits = constants_[*index];
  const Type& type = types_[instruction.type];
  if (type.op == spv::OpTypeBool) bits = bits != 0;
  return Words(type.words, Word::constant(type.is_half ? bits * 0x10001 : bits));
}

std::vector<Words> Values::gather(std::span<const Id> ids) const {
  std::vector<Words> all;
  for (const Id id : ids) all.push_back(words_[id]);
  return all;
}

Words Values::construct(const Type& type, std::span<const Id> parts) {
  if (type.op == spv::OpTypeCooperativeMatrixKHR) return Words(type.words, words_[parts[0]][0]);
  Words words;
  for (const Id part : parts) words.insert(words.end(), words_[part].begin(), words_[part].end());
  if (!type.is_half) return words;
  return words[0] == words[1] ? Words{words[0]} : writer_.emit("prmt.b32 $0, #0, #1, 0x5410", words);
}

Words Values::shuffle(const Type& type, std::span<const uint32_t> in) {
  Words both = words_[in[0]];
  both.insert(both.end(), words_[in[1]].begin(), words_[in[1]].end());
  if (type.is_half)
    return writer_.emit(str("prmt.b32 $0, #0, #1, {}", 0x1010 + 0x22 * in[2] + 0x2200 * in[3]), both);
  Words words;
  for (const uint32_t index : in.subspan(2)) words.push_back(both.at(index));
  return words;
}

TilePlace Values::tile_place(Id corner, Id layout, Id stride) const {
  return {pointers_[corner], words_[layout][0].bits == spv::CooperativeMatrixLayoutColumnMajorKHR,
          words_[stride][0]};
}

Words Values::compute(const Instruction& instruction) {
  const std::span<const uint32_t> in = instruction.operands;
  const Type& type = types_[instruction.type];
  switch (instruction.op) {
    case spv::OpConstant:
    case spv::OpConstantTrue:
    case spv::OpConstantFalse:
    case spv::OpConstantNull:
    case spv::OpUndef:
    case spv::OpSpecConstant:
    case spv::OpSpecConstantTrue:
    case spv::OpSpecConstantFalse: return constant(instruction);
    case spv::OpSpecConstantOp:
      return compute({static_cast<spv::Op>(in[0]), instruction.type, instruction.result, in.subspan(1)});
    case spv::OpConstantComposite:
    case spv::OpSpecConstantComposite:
    case spv::OpCompositeConstruct: return construct(type, in);
    case spv::OpCompositeExtract: {
      if (word_types_[in[0]]->is_half) return {memory_.half_of(words_[in[0]][0], in[1])};
      Type::Part part{word_types_[in[0]]};
      auto first = words_[in[0]].begin();
      for (const uint32_t index : in.subspan(1)) first += (part = part.type->part(index)).word;
      return {first, first + type.words};
    }
    case spv::OpVectorShuffle: return shuffle(type, in);
    case spv::OpBitcast:
    case spv::OpCopyLogical: return words_[in[0]];
    case spv::OpLoad: return memory_.load(pointers_[in[0]]);
    case spv::OpAtomicIAdd: {
      const auto [space, place] = memory_.address(pointers_[in[0]]);
      return writer_.emit(str("atom.{}.add.u32 $0, {}, #0", space, place), words_[in[3]]);
    }
    case spv::OpExtInst: return arithmetic_.apply_function(in[1], type, gather(in.subspan(2)));
    case spv::OpSUDot: return arithmetic_.apply(instruction.op, type, gather(in.first(2)));
    case spv::OpGroupNonUniformShuffle:
    case spv::OpGroupNonUniformShuffleXor:
      return arithmetic_.apply(instruction.op, type, gather(in.subspan(1)));
    case spv::OpGroupNonUniformFAdd:
    case spv::OpGroupNonUniformFMax:
    case spv::OpGroupNonUniformUMax:
    case spv::OpGroupNonUniformUMin: {
      INGOT_ASSERT(in[1] == spv::GroupOperationReduce);
      Words words = words_[in[2]];
      for (Word& word : words) word = arithmetic_.reduce(instruction.op, word);
      return words;
    }
    case spv::OpCooperativeMatrixLengthKHR: return {Word::constant(8)};
    case spv::OpCooperativeMatrixLoadKHR: return tiles_.load(type, tile_place(in[0], in[1], in[2]));
    case spv::OpCooperativeMatrixMulAddKHR:
      return tiles_.multiply_add(words_[in[0]], words_[in[1]], words_[in[2]]);
    default:
      return arithmetic_.apply(
          instruction.op, type, gather(in),
          module_.decoration(instruction.result, spv::DecorationNoContraction).has_value());
  }
}

}  // namespace ingot::ptx
