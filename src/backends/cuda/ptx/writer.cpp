#include "backends/cuda/ptx/writer.h"

#include "base/error.h"

namespace ingot::ptx {
namespace {

std::string spell(Word word) { return (word.is_constant() ? "" : "%r") + std::to_string(word.bits); }

std::string jump_to(int label) { return "bra L" + std::to_string(label) + ";"; }

}  // namespace

Word Writer::new_register() {
  is_read_.push_back(false);
  return {Word::Kind::kRegister, static_cast<uint32_t>(is_read_.size() - 1)};
}

Words Writer::emit(std::string_view code, const Words& operands) {
  // A constant goes through a register, since each type of instruction would want it spelt otherwise.
  Words inputs = operands;
  for (Word& input : inputs) {
    INGOT_ASSERT(input.kind != Word::Kind::kUnknown);
    if (!input.is_constant()) continue;
    const Word holder = new_register();
    lines_.push_back({"mov.b32 " + spell(holder) + ", " + spell(input) + ";"});
    input = holder;
  }
  Words results;
  std::string text;
  for (size_t at = 0; at < code.size(); ++at) {
    if (code[at] != '#' && code[at] != '$') {
      text += code[at];
      continue;
    }
    const bool is_result = code[at] == '$';
    const size_t index = code[++at] - '0';
    while (is_result && results.size() <= index) results.push_back(new_register());
    text += spell((is_result ? results : inputs).at(index));
  }
  lines_.push_back({text + ';'});
  return results;
}

void Writer::assign(Word variable, Word value) {
  lines_.push_back({"mov.b32 " + spell(variable) + ", " + spell(value) + ";", variable.bits});
}

Word Writer::read(Word variable) {
  is_read_[variable.bits] = true;
  return compute("mov.b32 $0, #0", {variable});
}

void Writer::jump(int label) { lines_.push_back({jump_to(label)}); }

void Writer::place(int label, bool is_only_way) {
  const bool falls_through = !lines_.empty() && lines_.back().text == jump_to(label);
  if (falls_through) lines_.pop_back();
  if (!falls_through || !is_only_way) lines_.push_back({"L" + std::to_string(label) + ":"});
}

std::string Writer::finish() const {
  std::string text = str(".reg .pred %p;\n.reg .b16 %low, %high;\n.reg .b32 %t, %u, %r<{}>;\n.reg .b64 %a;\n",
                         is_read_.size() + 1);
  for (const Line& line : lines_) {
    if (line.assigned < 0 || is_read_[line.assigned]) (text += line.text) += '\n';
  }
  return text;
}

}  // namespace ingot::ptx
