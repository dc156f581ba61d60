#pragma once

#include "compiler/pt2/ops/op_call.h"

namespace ingot::pt2 {

// The call's "equation", on these operands.
Array einsum(const OpCall& call, const std::vector<Array>& operands);

}  // namespace ingot::pt2
