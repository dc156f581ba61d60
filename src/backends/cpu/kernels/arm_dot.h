// Arm's dot product, which takes two vectors of the same sign.
#pragma once

#include "backends/cpu/kernels/integer_panel.h"

namespace ingot::cpu {
namespace {

HWY_INLINE int8x16_t as_signed(UnsignedBytes codes) { return hn::BitCast(kI8, codes).raw; }

HWY_INLINE Integers add_products(Integers sums, UnsignedBytes codes, SignedBytes activations) {
  return Integers(vdotq_s32(sums.raw, as_signed(codes), activations.raw));
}

struct SignedDot : QuadDot<add_products> {
  static constexpr bool kSignedCodes = true;
};

}  // namespace
}  // namespace ingot::cpu
