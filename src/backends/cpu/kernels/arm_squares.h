// `smmla` multiplies two rows of 8 activations by two rows of 8 codes, twice the work of a dot product. A
// single row would waste that gain, and keeps to dot products.
#pragma once

#include "backends/cpu/kernels/arm_dot.h"

namespace ingot::cpu {
namespace {

struct SquareDot : SignedDot {
  static constexpr bool kSquares = true;

  // From two consecutive quads of four outputs, the 8 codes of the first two outputs or of the last two.
  static HWY_INLINE UnsignedBytes pair(UnsignedBytes first, UnsignedBytes second, int half) {
    const Integers a = hn::BitCast(kI32, first), b = hn::BitCast(kI32, second);
    return hn::BitCast(kU8, half == 0 ? hn::InterleaveLower(kI32, a, b) : hn::InterleaveUpper(kI32, a, b));
  }

  // The products of some quads, as [row][part of the panel]. `pairs(quad + half, part)` is the pair() of an
  // even quad and the next.
  template <int kRows, int kFirstQuad, int kQuadCount>
  static HWY_INLINE void multiply(const auto& pairs, const auto* x, Integers* exact) {
    constexpr int kSquaresAcross = 2 * kPanelVectors;
    constexpr int kCount = (kRows + 1) / 2 * kSquaresAcross;
    int32x4_t squares[kCount];  // each is [2 rows][2 outputs]
    INGOT_UNROLL
    for (int32x4_t& square : squares) square = vdupq_n_s32(0);
    INGOT_UNROLL
    for (int quad = kFirstQuad; quad < kFirstQuad + kQuadCount; quad += 2) {
      INGOT_UNROLL
      for (int index = 0; index < kCount; ++index) {
        // An odd last row is paired with itself.
        const int row = index / kSquaresAcross * 2, next = HWY_MIN(row + 1, kRows - 1);
        const int8x16_t rows =
            vcombine_s8(vld1_s8(x[row].codes + 4 * quad), vld1_s8(x[next].codes + 4 * quad));
        const UnsignedBytes codes = pairs(quad + index % 2, index % kSquaresAcross / 2);
        squares[index] = vmmlaq_s32(squares[index], rows, as_signed(codes));
      }
    }
    INGOT_UNROLL
    for (int index = 0; index < kRows * kPanelVectors; ++index) {
      const int row = index / kPanelVectors, at = row / 2 * kSquaresAcross + index % kPanelVectors * 2;
      const Integers left(squares[at]), right(squares[at + 1]);
      exact[index] =
          row % 2 == 0 ? hn::ConcatLowerLower(kI32, right, left) : hn::ConcatUpperUpper(kI32, right, left);
    }
  }
};

}  // namespace
}  // namespace ingot::cpu
