// An imported function is stored at its example's sizes, and its nodes' formulas say what they are at others.
#pragma once

#include "ir/module.h"
#include "tasks/call/formula.h"

namespace ingot {

// A graph has no tensor without dimensions.
inline Type graph_type(DType dtype, const Shape& shape) {
  return shape.empty() ? Type{dtype, {1}} : Type{dtype, {shape.begin(), shape.end()}};
}

// The node's attributes, with the values of its formulas.
Json attributes_at(const Node& node, const SymbolValues& values);

// Runs inference again, and so refuses sizes at which the function makes no sense.
Function resized(const Module& module, const Function& stored, const std::vector<Type>& inputs,
                 const SymbolValues& values);

}  // namespace ingot
