// AVX2 multiplies bytes only in pairs, into 16-bit sums that saturate. With 4-bit codes a whole block fits in
// such sums (8 * 2 * 15 * 127 = 30480), so they are widened once. An 8-bit code counts as two 4-bit digits.
#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {
namespace {

using Shorts = hn::Vec<decltype(kI16)>;

struct PairDot {
  template <int kBits>
  class Codes {
   public:
    HWY_INLINE explicit Codes(const std::byte* packed) {
      unpack<kBits>(packed, digits_[0]);
      if constexpr (kDigits == 2) {
        INGOT_UNROLL
        for (int quad = 0; quad < kQuads; ++quad) {
          digits_[1][quad] = high_halves(digits_[0][quad]);
          digits_[0][quad] = low_halves(digits_[0][quad]);
        }
      }
    }

    template <int kRows>
    HWY_INLINE void multiply(const QuantizedBlock* x, Integers (&sums)[kRows]) const {
      Shorts pairs[kRows][kDigits];
      INGOT_UNROLL
      for (int quad = 0; quad < kQuads; ++quad) {
        INGOT_UNROLL
        for (int index = 0; index < kRows * kDigits; ++index) {
          const int row = index / kDigits, digit = index % kDigits;
          const Shorts products =
              hn::SatWidenMulPairwiseAdd(kI16, digits_[digit][quad], broadcast_quad(x[row], quad));
          pairs[row][digit] = quad == 0 ? products : pairs[row][digit] + products;
        }
      }
      INGOT_UNROLL
      for (int row = 0; row < kRows; ++row) {
        sums[row] = hn::WidenMulPairwiseAdd(kI32, pairs[row][0], hn::Set(kI16, 1));
        if constexpr (kDigits == 2)
          sums[row] += hn::WidenMulPairwiseAdd(kI32, pairs[row][1], hn::Set(kI16, 16));
      }
    }

   private:
    static constexpr int kDigits = kBits / 4;
    UnsignedBytes digits_[kDigits][kQuads];
  };
};

}  // namespace

constinit const Kernels kAvx2Kernels = make_kernels<PairDot>("avx2", "AVX2");

}  // namespace ingot::cpu
