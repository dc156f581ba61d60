#include "backends/cuda/ptx/translate.h"

#include "backends/cuda/ptx/values.h"
#include "base/error.h"

namespace ingot::ptx {
namespace {

static_assert(offsetof(Arguments, bindings) == kBindingsStart);

// What is left of a loop after so many rounds stays a loop.
constexpr int kMostRounds = 256;

// One call of a routine, written out in place. Its blocks come in order, each with what all the jumps to it
// agree on.
class InlinedCall {
 public:
  InlinedCall(const Spirv& module, const Routine& routine, Values& values, Writer& writer)
      : module_(module), routine_(routine), values_(values), memory_(values.memory()), writer_(writer) {}

  Words translate() {
    const size_t first_slot = memory_.slots();
    result_ = memory_.new_variable(values_.type(routine_.result_type));
    for (const Block& block : routine_.blocks) {
      for (const Instruction& each : block.instructions) {
        if (each.op == spv::OpVariable) values_.translate(each);
        if (each.op == spv::OpPhi)
          phis_.emplace(block.label, Phi{&each, memory_.new_variable(values_.type(each.type))});
      }
    }
    writer_.jump(lead_to(routine_.blocks[0].label));
    translate_blocks(0, routine_.blocks.size());
    arrive_at(kReturn);
    Words result = memory_.load(result_);
    memory_.release_from(first_slot);
    // Or a later loop that calls the routine would forget whatever has these slots by then.
    for (const Id parameter : routine_.parameters) values_.pointer(parameter) = {};
    for (const Instruction& each : routine_.blocks[0].instructions) {
      if (each.op == spv::OpVariable) values_.pointer(each.result) = {};
    }
    return result;
  }

 private:
  static constexpr Id kReturn = 0;

  struct Arrivals {
    int label = 0;
    int count = 0;
    Contents contents;
  };
  // A variable that each jump to its block assigns.
  struct Phi {
    const Instruction* instruction;
    Pointer variable;
  };

  void translate_blocks(size_t first, size_t end) {
    for (size_t index = first; index < end;) {
      const Block& block = routine_.blocks[index];
      if (const Instruction* merge = block.loop_merge()) {
        const size_t after = routine_.index_of(merge->operands[0]);
        translate_loop(index, after, merge->operands[2]);
        index = after;
      } else {
        if (arrive_at(block.label)) translate_block(block);
        ++index;
      }
    }
  }

  // Unrolling is translating the blocks again for as long as anything jumps back to the header.
  void translate_loop(size_t first, size_t end, uint32_t control) {
    const Block& header = routine_.blocks[first];
    for (int round = 0; arrive_at(header.label); ++round) {
      if ((control & spv::LoopControlUnrollMask) == 0 || round == kMostRounds) {
        memory_.await_predecessor();  // once, and not in every round
        std::set<Id> stored;
        module_.add_stored(std::span(routine_.blocks).subspan(first, end - first), stored);
        for (const Id variable : stored) memory_.forget(values_.pointer(variable));
        writer_.place(loops_[header.label] = writer_.new_label(), false);
        if ((control & spv::LoopControlDontUnrollMask) != 0) writer_.emit(".pragma \"nounroll\"");
      }
      translate_block(header);
      translate_blocks(first + 1, end);
      loops_.erase(header.label);
    }
  }

  // False if nothing leads there.
  bool arrive_at(Id target) {
    auto arrivals = pending_.extract(target);
    if (!arrivals) return false;
    writer_.place(arrivals.mapped().label, arrivals.mapped().count == 1);
    memory_.contents = std::move(arrivals.mapped().contents);
    return true;
  }

  // Notes a jump from the current block, and returns the label for it.
  int lead_to(Id target) {
    for (auto [phi, end] = phis_.equal_range(target); phi != end; ++phi) {
      const std::span<const uint32_t> sources = phi->second.instruction->operands;
      for (size_t at = 0; at < sources.size(); at += 2) {
        if (sources[at + 1] == current_) memory_.store(phi->second.variable, values_.words(sources[at]));
      }
    }
    if (const auto loop = loops_.find(target); loop != loops_.end()) return loop->second;
    Arrivals& arrivals = pending_[target];
    if (arrivals.count++ == 0) return (arrivals = {writer_.new_label(), 1, memory_.contents}).label;
    for (size_t slot = 0; slot < arrivals.contents.size(); ++slot) {
      if (arrivals.contents[slot] != memory_.contents[slot]) arrivals.contents[slot] = {};
    }
    return arrivals.label;
  }

  // `cases` are pairs of a value and a target.
  void branch(Word selector, std::span<const uint32_t> cases, Id otherwise) {
    for (size_t at = 0; at < cases.size(); at += 2) {
      if (!selector.is_constant()) {
        writer_.emit(str("setp.eq.u32 %p, #0, {}; @%p bra L{}", cases[at], lead_to(cases[at + 1])),
                     {selector});
      } else if (selector.bits == cases[at]) {
        otherwise = cases[at + 1];
      }
    }
    writer_.jump(lead_to(otherwise));
  }

  void call(const Instruction& instruction) {
    const Routine& callee = module_.routines.at(instruction.operands[0]);
    for (size_t index = 0; index < callee.parameters.size(); ++index)
      values_.bind(callee.parameters[index], instruction.operands[1 + index]);
    values_.define(instruction.result, values_.type(instruction.type),
                   InlinedCall(module_, callee, values_, writer_).translate());
  }

  void translate_block(const Block& block) {
    current_ = block.label;
    auto phi = phis_.lower_bound(block.label);
    for (const Instruction& each : block.instructions) {
      const std::span<const uint32_t> in = each.operands;
      switch (each.op) {
        case spv::OpVariable:
        case spv::OpLoopMerge:
        case spv::OpSelectionMerge: break;
        case spv::OpPhi:
          values_.define(each.result, values_.type(each.type), memory_.load(phi++->second.variable));
          break;
        case spv::OpFunctionCall: call(each); break;
        case spv::OpBranch: writer_.jump(lead_to(in[0])); break;
        case spv::OpBranchConditional: branch(values_.words(in[0])[0], std::array{0U, in[2]}, in[1]); break;
        case spv::OpSwitch: branch(values_.words(in[0])[0], in.subspan(2), in[1]); break;
        case spv::OpReturnValue: memory_.store(result_, values_.words(in[0])); [[fallthrough]];
        case spv::OpReturn:
        case spv::OpUnreachable: writer_.jump(lead_to(kReturn)); break;
        default: values_.translate(each);
      }
    }
  }

  const Spirv& module_;
  const Routine& routine_;
  Values& values_;
  Memory& memory_;
  Writer& writer_;
  Pointer result_;
  std::multimap<Id, Phi> phis_;     // by their block
  std::map<Id, Arrivals> pending_;  // at blocks that are still to come
  std::map<Id, int> loops_;         // the labels of the headers of the open loops that are not unrolled
  Id current_ = 0;
};

}  // namespace

std::string header(bool overlaps) {
  return str(".version 7.8\n.target sm_{}\n.address_size 64\n", overlaps ? 90 : 80);
}

std::string translate(const gpu::Shader& shader, std::span<const uint32_t> constants, bool overlaps) {
  const Spirv module(shader.spirv);
  Writer writer;
  Values values(module, constants, writer);
  // The vector kernels ask for their first weights before they read their input. weights.glsl has these
  // bindings.
  constexpr uint32_t kMatrixBindings = 3;
  if (overlaps) values.memory().overlap(shader.name.starts_with("matvec") ? kMatrixBindings : 0);
  InlinedCall(module, module.routines.at(module.entry), values, writer).translate();
  values.memory().await_predecessor();  // the next kernel waits only for this one
  return str("{}.visible .entry {}(.param .align 16 .b8 arguments[{}]) .reqntid {}, 1, 1\n{{\n{}{}ret;\n}}\n",
             header(overlaps), kEntry, sizeof(Arguments), constants[0], values.declarations(),
             writer.finish());
}

}  // namespace ingot::ptx
