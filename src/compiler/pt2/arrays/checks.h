// What a call must find true of its values, or else be refused.
#pragma once

#include "compiler/pt2/arrays/array.h"

namespace ingot::pt2 {

// Of every element. The message names the cause and the remedy.
void require(const Array& truth, std::string message);
// Of the sizes. The message is the model's own, if it has one.
void require(Graph& graph, const Formula& holds, std::string message = "");

// Has each call refuse indices outside [least, end).
void check_indices(const Array& indices, const Formula& least, const Formula& end);

// The same numbers, for a place that has only 32 bits for them.
Array within_32_bits(const Array& x, std::string_view what);

}  // namespace ingot::pt2
