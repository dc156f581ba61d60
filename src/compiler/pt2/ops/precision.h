// Every real is computed as a float32. These keep a model of another precision from being far off for that.
#pragma once

#include "compiler/pt2/ops/op_call.h"

namespace ingot::pt2 {

// A conversion that the model asks for. Unlike cast(), it rounds to 16 bits.
Array convert(const Array& x, ElementType type);

// Has each call refuse a result that float32 has spoiled, where PyTorch computes it as float64 or an integer.
void check_precision(const OpCall& call, const Array& result, ElementType type);

}  // namespace ingot::pt2
