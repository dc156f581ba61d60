#pragma once

#include "compiler/pt2/ops/op_call.h"

namespace ingot::pt2 {

// Over two axes, of the kind that the call's argument `order` names. The other axes keep their order.
Array matrix_norm(const OpCall& call, const Array& x, const Shape& axes, std::string_view order);

}  // namespace ingot::pt2
