#pragma once

#include "compiler/pt2/arrays/slicing.h"
#include "compiler/pt2/ops/op_call.h"

namespace ingot::pt2 {

// The part of its first argument that a slice, a narrow or a select takes, or that their `_scatter` forms
// write.
Range range_of(const OpCall& call);

// An index that may count from the end.
Formula from_start(const Formula& index, const Formula& size);

}  // namespace ingot::pt2
