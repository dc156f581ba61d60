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
  enum Force : uint8_t {
    kAsserted,
    kAssumed,  // says nothing about sizes of 0 or 1, which PyTorch never traces
    kDoubtful  // likewise, and usually concerns only how PyTorch would lay a tensor out
  };
  Formula holds;
  Force force = kAsserted;
};

// Kernels cannot fail, so the indices that they used are looked at afterwards.
struct IndexCheck {
  std::string user;  // the op and its module
  Formula least;
  Formula end;
};

struct Signature {
  static constexpr std::string_view kKind = "call";
  // Takes the inputs and the buffers. Gives the outputs, the buffers and the indices to check.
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
