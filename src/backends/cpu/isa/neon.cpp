// The baseline of 64-bit Arm. It multiplies half a vector of bytes at a time into 16-bit sums, which hold a
// whole block of 4-bit codes (8 * 15 * 127 = 15240). An 8-bit code counts as two 4-bit digits.
#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {
namespace {

struct HalvesDot : DotDefaults {
  static constexpr int kDigitBits = 4;
  using Partial = int16x8x2_t;  // four sums for each output

  static HWY_INLINE Partial zero() { return {}; }
  static HWY_INLINE Partial add(Partial sums, UnsignedBytes digits, SignedBytes x) {
    const int8x16_t codes = hn::BitCast(kI8, digits).raw;
    return {{vmlal_s8(sums.val[0], vget_low_s8(codes), vget_low_s8(x.raw)),
             vmlal_high_s8(sums.val[1], codes, x.raw)}};
  }
  static HWY_INLINE Integers widen(Partial sums, int digit) {
    const Integers outputs(vpaddlq_s16(vpaddq_s16(sums.val[0], sums.val[1])));
    return digit == 0 ? outputs : hn::ShiftLeft<4>(outputs);
  }
};

}  // namespace

constinit const Kernels kBaselineKernels = make_kernels<HalvesDot>("", "NEON");

}  // namespace ingot::cpu
