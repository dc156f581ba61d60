// Whatever every processor of this architecture has, which is SSE2 on x86-64. Arm has neon.cpp instead.
#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {
namespace {

HWY_INLINE Integers add_products(Integers sums, UnsignedBytes codes, SignedBytes activations) {
  return hn::SumOfMulQuadAccumulate(kI32, codes, activations, sums);
}

}  // namespace

constinit const Kernels kBaselineKernels = make_kernels<QuadDot<add_products>>("", "baseline");

}  // namespace ingot::cpu
