// Collects the instructions of one kernel. Every value is a 32-bit word: a number, a truth value as 0 or 1,
// or two halves. The driver's compiler allocates registers, and finds the predicates again.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ingot::ptx {

struct Word {
  enum class Kind : uint8_t { kUnknown, kConstant, kRegister };
  Kind kind = Kind::kUnknown;
  uint32_t bits = 0;  // the constant, or the register's number

  static Word constant(uint32_t bits) { return {Kind::kConstant, bits}; }
  bool is_constant() const { return kind == Kind::kConstant; }
  bool operator==(const Word&) const = default;
};

using Words = std::vector<Word>;

class Writer {
 public:
  // In `code`, #0 to #9 stand for the operands and $0 to $3 for new registers, which it returns. It may use
  // the predicate %p, the halves %low and %high, the words %t and %u, and the address %a.
  Words emit(std::string_view code, const Words& operands = {});
  Word compute(std::string_view code, const Words& operands = {}) { return emit(code, operands)[0]; }

  // Unlike other registers, a variable is assigned many times. Assignments to one that is never read are
  // dropped.
  Word new_variable() { return new_register(); }
  void assign(Word variable, Word value);
  Word read(Word variable);

  int new_label() { return labels_++; }
  void jump(int label);
  // With `is_only_way`, nothing but the latest jump leads here.
  void place(int label, bool is_only_way);

  // The declarations of the registers, and the instructions.
  std::string finish() const;

 private:
  struct Line {
    std::string text;
    int64_t assigned = -1;  // the variable, if it is only an assignment
  };

  Word new_register();

  std::vector<Line> lines_;
  std::vector<bool> is_read_;  // for each register
  int labels_ = 0;
};

}  // namespace ingot::ptx
