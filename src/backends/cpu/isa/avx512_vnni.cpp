#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {
namespace {

static_assert(kLanes == 16);

HWY_INLINE Integers add_products(Integers sums, UnsignedBytes codes, SignedBytes activations) {
  return {_mm512_dpbusd_epi32(sums.raw, codes.raw, activations.raw)};
}

}  // namespace

constinit const Kernels kAvx512VnniKernels =
    make_kernels<QuadDot<add_products>>("avx512_vnni", "AVX-512 VNNI");

}  // namespace ingot::cpu
