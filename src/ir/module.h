// A model as data: weights, state declarations, and functions that are flat lists of nodes in SSA form.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "ir/type.h"
#include "quant/format.h"

namespace ingot {

struct Weight {
  std::string name;
  Shape shape;
  // Matrices feed `linear` and `embed`, and may be quantized. Any other weight is dense.
  std::optional<Packing> packing;
  DType dtype = DType::kF32;

  int64_t bytes() const { return packing ? packing->bytes() : element_count(shape) * kElementBytes; }
};

// Keys and values come in pages of this many positions: one tile of the attention kernels.
inline constexpr int kPageTokens = 64;

inline constexpr int kMostStateGroups = 8;

// What one layer keeps of each sequence. Attention keeps keys and values in pages. A recurrent layer keeps
// one slot of a fixed size, which unlike pages cannot be cut back to an earlier position. A back end orders
// the inside of a page or a slot as it likes.
struct State {
  std::string name;
  int group = 0;  // states that advance together share positions and page tables
  int kv_heads = 0;
  int head_size = 0;
  Encoding encoding =
      Encoding::kF16;       // of pages: kF16, kF32, or kInt8 with a scale for each head and position
  int64_t slot_floats = 0;  // if positive, there are no pages

  bool is_paged() const { return slot_floats == 0; }
  int64_t slot_bytes() const { return slot_floats * kElementBytes; }
  int64_t page_bytes() const {
    const int head_bytes = head_size * Format{encoding}.bits() / 8 + (encoding == Encoding::kInt8 ? 8 : 0);
    return int64_t{2} * kv_heads * kPageTokens * head_bytes;
  }
};

using ValueId = int;
inline constexpr ValueId kAbsent = -1;  // stands for an optional input that is not given

struct Value {
  Type type;
  std::string name;
  int weight = -1;  // its index in the module, if this value is a weight
};

struct Node {
  std::string op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Json attributes;
  int state = -1;  // the state that it reads or writes
  // An imported function has fixed shapes, those of its example. For each attribute that varies with the
  // sizes this gives the formula, and the call task rebuilds the function from them. Null if none varies.
  Json formulas;
};

// A size that each call chooses, from 0 to `bound`.
struct Symbol {
  std::string name;
  int64_t bound = 0;
};

struct Function {
  std::string name;
  std::vector<Symbol> symbols;
  std::vector<Value> values;
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;
};

struct Module {
  std::vector<Weight> weights;
  std::vector<State> states;
  std::vector<Function> functions;

  const Function* find(std::string_view name) const {
    for (const Function& function : functions) {
      if (function.name == name) return &function;
    }
    return nullptr;
  }
};

}  // namespace ingot
