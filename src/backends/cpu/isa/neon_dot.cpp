#include "backends/cpu/kernels/arm_dot.h"
#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {

constinit const Kernels kNeonDotKernels = make_kernels<SignedDot>("neon_dot", "NEON dot product");

}  // namespace ingot::cpu
