// Changes to a program's list of operations, before they are lowered.
#pragma once

#include "compiler/pt2/archive/program.h"

namespace ingot::pt2 {

// Gives every complex tensor a second one for its imaginary part. An op that only moves or adds numbers is
// repeated for it. Any other becomes complex_NAME, which takes it as "ARGUMENT.imag" and gives it after the
// real part. A complex output has it as its one item.
void split_complex(Program& program);

// Turns a dequantize_X of a quantize_X on the same grid into one fake_quantize_X, which makes no integers.
void pair_quantizations(Program& program);

}  // namespace ingot::pt2
