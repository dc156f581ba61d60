// A function is a flat list of nodes in SSA form.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "ir/type.h"

namespace ingot {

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

}  // namespace ingot
