// Rebuilds a function of one token as a function of many, a node at a time: whatever depends on the token
// gets a first dimension for the tokens.
#pragma once

#include "compiler/draft.h"
#include "ir/op.h"

namespace ingot::pt2 {

class Tokenwise {
 public:
  // Every symbol of `single` is taken as 1.
  Tokenwise(const Module& module, const Function& single, Function& many);

  Shape shape_of(ValueId old) const { return evaluate(single_.values[old].type.shape, ones_); }
  // With numbers in place of its formulas.
  Node sized(const Node& node) const;

  // `rows` has a row for each token, with as many elements as `old`.
  void bind(ValueId old, ValueId rows);
  bool varies(ValueId old) const { return varying_.contains(old); }
  // What stands for it now.
  ValueId operator[](ValueId old);
  // The same as [tokens, elements].
  ValueId rows_of(ValueId old, const Dim& tokens);
  void add(const Node& given);

 private:
  ValueId reshaped(ValueId id, const Sizes& shape, const char* op_name);
  // As [tokens, ...] or [1, ...], with so many dimensions after that.
  ValueId aligned(ValueId old, size_t rank);
  ValueId spread(ValueId old, const Dim& tokens, const Shape& shape);
  ValueId gathered(const Node& node, const Dim& tokens);

  const Module& module_;
  const Function& single_;
  Function& many_;
  SymbolValues ones_;
  std::map<ValueId, ValueId> new_ids_{{kAbsent, kAbsent}};
  std::set<ValueId> varying_;
};

}  // namespace ingot::pt2
