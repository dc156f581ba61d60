#include "backends/cuda/ptx/memory.h"

#include <utility>

#include "base/error.h"

namespace ingot::ptx {
namespace {

// ".v2.b32" and "{$0, $1}", for a run of two words.
std::pair<std::string, std::string> spell_run(uint32_t words, char sign) {
  if (words == 1) return {".b32", {sign, '0'}};
  std::string list;
  for (uint32_t index = 0; index < words; ++index)
    list += str("{}{}{}", index == 0 ? "{" : ", ", sign, index);
  return {str(".v{}.b32", words), list + '}'};
}

}  // namespace

Pointer Pointer::at(Word index) const {
  const bool in_slots = space == Space::kRegisters;
  Pointer result = *this;
  if (type->is_half) {
    INGOT_ASSERT(index.is_constant());
    result.side = index.bits % 2;
    index.bits /= 2;
  }
  const Type::Part part = type->part(index.is_constant() ? index.bits : 1);
  const uint32_t distance = in_slots ? part.word : part.byte;
  result.type = part.type;
  if (!index.is_constant()) {
    result.terms.push_back({index, distance, type->count});
  } else if (!in_slots ||
             index.bits < type->count) {  // code that never runs may name an element that is not there
    result.offset += distance;
  }
  return result;
}

Pointer Memory::new_variable(const Type& type) {
  const Pointer pointer{
      .space = Pointer::Space::kRegisters, .type = &type, .offset = static_cast<uint32_t>(slots())};
  for (uint32_t word = 0; word < type.words; ++word) variables_.push_back(writer_.new_variable());
  contents.resize(slots());
  return pointer;
}

void Memory::release_from(size_t slot) {
  variables_.resize(slot);
  contents.resize(slot);
}

void Memory::overlap(uint32_t constant_bindings) {
  constant_bindings_ = constant_bindings;
  has_waited_ = slots();
  variables_.push_back(writer_.new_variable());
  contents.push_back(Word::constant(0));
  writer_.emit("griddepcontrol.launch_dependents");
  if (constant_bindings == 0) await_predecessor();
}

void Memory::await_predecessor() {
  if (!has_waited_ || contents[*has_waited_] == Word::constant(1)) return;
  writer_.emit("griddepcontrol.wait");
  contents[*has_waited_] = Word::constant(1);
}

void Memory::forget(const Pointer& variable) {
  if (variable.space != Pointer::Space::kRegisters) return;
  for (size_t slot = variable.offset;
       slot < std::min<size_t>(variable.offset + variable.type->words, slots()); ++slot)
    contents[slot] = {};
}

Word Memory::read_slot(uint32_t slot) {
  if (contents.at(slot).kind == Word::Kind::kUnknown) contents[slot] = writer_.read(variables_[slot]);
  return contents[slot];
}

std::vector<std::pair<uint32_t, Word>> Memory::targets(const Pointer& pointer) {
  std::vector<std::pair<uint32_t, Word>> all = {{pointer.offset, Word::constant(1)}};
  for (const auto& [index, stride, count] : pointer.terms) {
    std::vector<std::pair<uint32_t, Word>> wider;
    for (uint32_t each = 0; each < count; ++each) {
      const Word is_it = arithmetic_.apply(spv::OpIEqual, {index, Word::constant(each)});
      for (const auto& [slot, so_far] : all)
        wider.emplace_back(slot + each * stride, arithmetic_.apply(spv::OpLogicalAnd, {so_far, is_it}));
    }
    all = std::move(wider);
  }
  return all;
}

std::pair<std::string_view, std::string> Memory::address(const Pointer& pointer, uint32_t more_bytes) {
  const bool is_shared = pointer.space == Pointer::Space::kShared,
             is_global = pointer.space == Pointer::Space::kGlobal;
  if (is_global && pointer.base >= constant_bindings_) await_predecessor();
  const std::string_view space = is_shared ? "shared" : is_global ? "global" : "param";
  std::string base = is_shared   ? str("shared{}", pointer.base)
                     : is_global ? str("%binding{}", pointer.base)
                                 : "arguments";
  const char* sum = is_shared ? "%t" : "%a";
  if (!is_global && !pointer.terms.empty())
    writer_.emit(str("mov.{} {}, {}", is_shared ? "u32" : "u64", sum, std::exchange(base, sum)));
  for (const Pointer::Term& term : pointer.terms) {
    writer_.emit(str("mad.{}.u32 {}, #0, {}, {}", is_shared ? "lo" : "wide", sum, term.stride,
                     std::exchange(base, sum)),
                 {term.index});
  }
  return {space, str("[{}+{}]", base, static_cast<int32_t>(pointer.offset + more_bytes))};
}

Word Memory::half_of(Word pair, uint32_t side) {
  return writer_.compute(str("prmt.b32 $0, #0, #0, {}", 0x1010 + 0x2222 * side), {pair});
}

Words Memory::load(const Pointer& from) {
  if (from.side) return {half_of(read_slot(from.offset), *from.side)};
  Words words;
  if (from.space == Pointer::Space::kRegisters) {
    for (const auto& [slot, is_it] : targets(from)) {
      for (uint32_t word = 0; word < from.type->words; ++word) {
        if (words.size() == word) {
          words.push_back(read_slot(slot + word));
        } else {
          words[word] = arithmetic_.apply(spv::OpSelect, {is_it, read_slot(slot + word), words[word]});
        }
      }
    }
    return words;
  }
  for (const Type::Run& run : from.type->runs()) {
    const auto [space, place] = address(from, run.byte);
    const auto [type, list] = spell_run(run.words, '$');
    for (const Word& word : writer_.emit(str("ld.{}{} {}, {}", space, type, list, place)))
      words.push_back(word);
  }
  return words;
}

void Memory::store(const Pointer& to, const Words& words) {
  if (to.space == Pointer::Space::kRegisters) {
    for (const auto& [slot, is_it] : targets(to)) {
      for (uint32_t word = 0; word < words.size(); ++word) {
        Word value = words[word];
        if (to.side)
          value = writer_.compute(str("prmt.b32 $0, #0, #1, {}", *to.side == 0 ? 0x3254 : 0x5410),
                                  {read_slot(slot), value});
        if (!to.terms.empty())
          value = arithmetic_.apply(spv::OpSelect, {is_it, value, read_slot(slot + word)});
        writer_.assign(variables_.at(slot + word), value);
        contents[slot + word] = value;
      }
    }
    return;
  }
  auto next = words.begin();
  for (const Type::Run& run : to.type->runs()) {
    const auto [space, place] = address(to, run.byte);
    const auto [type, list] = spell_run(run.words, '#');
    writer_.emit(str("st.{}{} {}, {}", space, type, place, list), {next, next + run.words});
    next += run.words;
  }
}

}  // namespace ingot::ptx
