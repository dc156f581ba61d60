// Variables, and loads and stores. A function's variables are registers, and what is known of their contents
// is followed along each path through the code.
#pragma once

#include <optional>

#include "backends/cuda/ptx/arithmetic.h"

namespace ingot::ptx {

// The kernel's one argument holds the push constants, and from this byte on the address of each binding.
inline constexpr uint32_t kBindingsStart = 128;

struct Pointer {
  enum class Space : uint8_t { kNone, kRegisters, kShared, kGlobal, kArguments };
  // An index that only the running kernel knows.
  struct Term {
    Word index;
    uint32_t stride = 0;
    uint32_t count = 0;
  };

  Space space = Space::kNone;
  const Type* type = nullptr;
  uint32_t base = 0;    // a binding, or the id of a shared variable
  uint32_t offset = 0;  // among registers it counts slots, and elsewhere bytes; so do strides
  std::vector<Term> terms;
  std::optional<uint32_t> side;  // of its word, if it is a single half

  Pointer at(Word index) const;
};

// For each slot, its contents if they are the same on every path to this point.
using Contents = Words;

class Memory {
 public:
  Memory(Writer& writer, Arithmetic& arithmetic) : writer_(writer), arithmetic_(arithmetic) {}

  // Slots are given back in the opposite order.
  Pointer new_variable(const Type& type);
  size_t slots() const { return variables_.size(); }
  void release_from(size_t slot);

  Words load(const Pointer& from);
  void store(const Pointer& to, const Words& words);
  // One of a word's two halves, which then fills both places.
  Word half_of(Word pair, uint32_t side);
  // Emits what computes the address, and returns it as an instruction takes it: "shared" and "[%t+16]".
  std::pair<std::string_view, std::string> address(const Pointer& pointer, uint32_t more_bytes = 0);

  // For a kernel that starts while the one before it runs. It then waits for that one only once it touches a
  // binding beyond the first `constant_bindings`, which no kernel writes.
  void overlap(uint32_t constant_bindings);
  void await_predecessor();

  // A loop may change it.
  void forget(const Pointer& variable);

  Contents contents;

 private:
  // The slots at which it may point, each with whether it does.
  std::vector<std::pair<uint32_t, Word>> targets(const Pointer& pointer);
  Word read_slot(uint32_t slot);

  Writer& writer_;
  Arithmetic& arithmetic_;
  uint32_t constant_bindings_ = 0;
  std::optional<size_t> has_waited_;  // the slot that tells, if the kernel overlaps
  Words variables_;                   // the register of each slot
};

}  // namespace ingot::ptx
