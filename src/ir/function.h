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
  Json attributes;  // one that varies with the symbols holds the text of a formula in place of a number
  int state = -1;   // the state that it reads or writes
};

// A number that each call chooses: a size, or one that an imported model reads from a tensor.
struct Symbol {
  std::string name;
  int64_t bound = 0;  // the most that it may be
  int64_t least = 0;
  bool is_real = false;  // then it has no limits
};

struct Function {
  std::string name;
  std::vector<Symbol> symbols;
  std::vector<Value> values;
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;

  // One that the function lacks equals no size.
  Dim symbol(size_t index) const { return index < symbols.size() ? Dim::symbol(symbols[index].name) : -1; }
};

}  // namespace ingot
