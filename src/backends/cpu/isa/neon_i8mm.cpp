#include "backends/cpu/kernels/arm_squares.h"
#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {

constinit const Kernels kNeonI8mmKernels = make_kernels<SquareDot>("neon_i8mm", "NEON i8mm");

}  // namespace ingot::cpu
