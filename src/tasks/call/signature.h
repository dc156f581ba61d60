// What a file that was exported from PyTorch takes and gives. It is stored as the file's task.
#pragma once

#include "base/json.h"
#include "tasks/call/formula.h"
#include "tasks/call/host_tensor.h"

namespace ingot {

struct Port {
  std::string name;
  ElementType type = ElementType::kF32;
  Sizes shape;
  bool is_wide = false;  // of an I64 output: a further result holds its high words
};

// "input_ids: I64[s0, s1]"
std::string to_string(const Port& port);

struct SymbolRange {
  std::string name;
  std::optional<int64_t> least;
  std::optional<int64_t> most;
  // If set, the module's function of this symbol's name computes it. Otherwise an input's shape gives it.
  bool is_computed = false;
};

// What PyTorch took for granted while it traced the model.
struct Condition {
  Formula holds;
  std::string message;             // the model's own, if it has one
  bool spares_tiny_sizes = false;  // it is passed over for sizes of 0 and 1
};

// Kernels cannot fail, so the indices that they used are looked at afterwards, and so is what a model
// asserts.
struct IndexCheck {
  std::string user;  // the op and its module
  Formula least;
  Formula end;
  std::string message;  // what is wrong, if the numbers are no indices
};

struct Signature {
  static constexpr std::string_view kKind = "call";
  // Takes the inputs and the buffers. Gives the outputs, the buffers, the indices to check and the high words
  // of the wide outputs.
  static constexpr const char* kForward = "forward";
  // Gives the buffers as they were exported.
  static constexpr const char* kReset = "reset";

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> buffers;  // only those that a call changes
  std::vector<SymbolRange> symbols;
  std::vector<Condition> conditions;
  std::vector<IndexCheck> index_checks;

  static Signature from_json(const Json& task);
  Json to_json() const;

  // The symbols that the inputs' shapes give. Refuses inputs that the model cannot take.
  SymbolValues solve(std::span<const TensorView> given) const;
  // Refuses values that break a range or a condition. Symbols that have none yet are passed over.
  void check(const SymbolValues& values) const;
};

// Adds the symbol in `size`, unless it has a value. PyTorch lets an input's size be a * symbol + b.
void solve_size(const Formula& size, int64_t given, SymbolValues& values);

// "s0 from 1 up to 512"
std::string to_string(const SymbolRange& symbol);

}  // namespace ingot
