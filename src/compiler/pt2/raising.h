#pragma once

#include "compiler/pt2/graph/graph.h"

namespace ingot::pt2 {

// Finds activations and norms that a model spells out, and folds what scales or shifts each channel, such as
// a batch norm or a bias, into the linear or the norm before it.
void raise_patterns(Graph& graph, const std::vector<ValueId>& results);

}  // namespace ingot::pt2
