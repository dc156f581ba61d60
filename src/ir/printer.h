#pragma once

#include <string>

#include "ir/module.h"

namespace ingot {

std::string to_string(DType dtype);
std::string to_string(const Shape& shape);
// "f32[tokens, 576]"
std::string to_string(const Type& type);
// "forward(tokens: i32[tokens]) -> (logits: f32[outputs, 49152])"
std::string signature(const Function& function);
// The signature, and a line for each node.
std::string to_string(const Function& function, const Module& module);
// Every function, in the DOT language.
std::string to_graphviz(const Module& module);

}  // namespace ingot
