#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {
namespace {

static_assert(kLanes == 8);

HWY_INLINE Integers add_products(Integers sums, UnsignedBytes codes, SignedBytes activations) {
  return {_mm256_dpbusd_avx_epi32(sums.raw, codes.raw, activations.raw)};
}

}  // namespace

constinit const Kernels kAvxVnniKernels = make_kernels<QuadDot<add_products>>("avx_vnni", "AVX-VNNI");

}  // namespace ingot::cpu
