// A panel of integer weights times a tile of quantized rows.
//
// A vector holds four codes of each of several matrix rows. Multiplied by four activations, broadcast, it
// adds to one output in each 32-bit lane, so nothing is ever summed across lanes.
//
// An instruction set supplies a `Dot`, whose `Codes<kBits>` are one block of such vectors, unpacked:
//
//   explicit Codes(const std::byte* packed);
//   template <int kRows> void multiply(const QuantizedBlock* x, Integers (&sums)[kRows]) const;
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ingot::cpu {
namespace {

constexpr int kQuads = kBlock / 4;

HWY_INLINE UnsignedBytes load_quads(const std::byte* block, int index) {
  return hn::LoadU(kU8, reinterpret_cast<const uint8_t*>(block) + index * kPanelRows * 4);
}
HWY_INLINE UnsignedBytes low_halves(UnsignedBytes codes) { return hn::And(codes, hn::Set(kU8, 15)); }
HWY_INLINE UnsignedBytes high_halves(UnsignedBytes codes) { return hn::ShiftRight<4>(codes); }

HWY_INLINE SignedBytes broadcast_quad(const QuantizedBlock& block, int index) {
  int32_t quad = 0;
  __builtin_memcpy(&quad, block.codes + 4 * index, sizeof(quad));
  return hn::BitCast(kI8, hn::Set(kI32, quad));
}

// One byte for each code, in the order of the columns.
template <int kBits>
HWY_INLINE void unpack(const std::byte* block, UnsignedBytes (&quads)[kQuads]) {
  INGOT_UNROLL
  for (int index = 0; index < kBits; ++index) {
    const UnsignedBytes codes = load_quads(block, index);
    quads[index] = kBits == 4 ? low_halves(codes) : codes;
    if constexpr (kBits == 4) quads[index + 4] = high_halves(codes);
  }
}

// The Dot of an instruction set that adds four products of bytes to each lane in one step.
template <Integers (*kAddProducts)(Integers, UnsignedBytes, SignedBytes)>
struct QuadDot {
  template <int kBits>
  class Codes {
   public:
    HWY_INLINE explicit Codes(const std::byte* packed) { unpack<kBits>(packed, quads_); }

    template <int kRows>
    HWY_INLINE void multiply(const QuantizedBlock* x, Integers (&sums)[kRows]) const {
      INGOT_UNROLL
      for (int quad = 0; quad < kQuads; ++quad) {
        INGOT_UNROLL
        for (int row = 0; row < kRows; ++row) {
          sums[row] = kAddProducts(quad == 0 ? hn::Zero(kI32) : sums[row], quads_[quad],
                                   broadcast_quad(x[row], quad));
        }
      }
    }

   private:
    UnsignedBytes quads_[kQuads];
  };
};

inline void quantize_block(const float* from, float sum_factor, QuantizedBlock& to) {
  // Compared as integers, a NaN is the largest of all, and so spoils the scale instead of going unseen.
  Integers magnitudes = hn::Zero(kI32);
  INGOT_UNROLL
  for (int at = 0; at < kBlock; at += kLanes) {
    magnitudes = hn::Max(magnitudes, hn::BitCast(kI32, hn::Abs(load_floats(from + at))));
  }
  const Floats largest = hn::BitCast(kF32, hn::MaxOfLanes(kI32, magnitudes));
  const Floats factor = hn::IfThenElseZero(largest > splat(1e-35F), splat(127) / largest);
  Integers sums = hn::Zero(kI32);
  INGOT_UNROLL
  for (int at = 0; at < kBlock; at += kLanes) {
    constexpr hn::Rebind<int8_t, decltype(kI32)> kNarrow;
    const Integers codes = hn::NearestInt(load_floats(from + at) * factor);
    hn::StoreU(hn::DemoteTo(kNarrow, codes), kNarrow, to.codes + at);
    sums += codes;
  }
  to.scale = hn::GetLane(largest) * (1.0F / 127);
  to.sum = static_cast<float>(hn::ReduceSum(kI32, sums)) * to.scale * sum_factor;
}

// Adds one block to the totals of kRows rows.
template <int kRows, bool kOffsets>
HWY_INLINE void add_block(const auto& codes, Floats scales, Floats offsets, const QuantizedBlock* x,
                          Floats* totals) {
  Integers sums[kRows];
  codes.multiply(x, sums);
  INGOT_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Floats sum = hn::ConvertTo(kF32, sums[row]);
    if constexpr (kOffsets) {
      totals[row] =
          hn::MulAdd(sum * splat(x[row].scale), scales, hn::MulAdd(splat(x[row].sum), offsets, totals[row]));
    } else {
      totals[row] = hn::MulAdd(hn::MulAdd(sum, splat(x[row].scale), splat(x[row].sum)), scales, totals[row]);
    }
  }
}

// The registers hold a block of unpacked codes while all the tile's rows stream past. With kMostRows of 1,
// they hold the totals too.
template <typename Dot, int kBits, bool kOffsets, int kMostRows>
HWY_NOINLINE void integer_panel(const Product& product, int64_t panel, const std::byte* tile,
                                int64_t tile_rows, float* out, int64_t out_stride) {
  constexpr int kBlockBytes = kPanelRows * kBlock * kBits / 8;
  constexpr int kScaleBytes = kPanelRows * 2;
  constexpr int kRowsAtOnce = kRegisters == 32 ? 4 : 2;
  const int64_t rows = kMostRows == 1 ? 1 : tile_rows;
  const auto* x = reinterpret_cast<const QuantizedBlock*>(tile);
  const std::byte* packed = product.codes + panel * product.panel_bytes;

  Floats totals[kPanelVectors][kMostRows];
  INGOT_UNROLL
  for (auto& part : totals) {
    for (int64_t row = 0; row < rows; ++row) part[row] = splat(0);
  }
  for (int64_t block = 0; block < product.blocks; ++block, packed += kBlockBytes, x += rows) {
    const int64_t group_at = (panel * product.groups + (block >> product.group_shift)) * kScaleBytes;
    prefetch_ahead<kBlockBytes>(packed);
    __builtin_prefetch(product.scales + group_at + kPrefetchBytes / 4);
    if constexpr (kOffsets) __builtin_prefetch(product.offsets + group_at + kPrefetchBytes / 4);
    INGOT_UNROLL
    for (int part = 0; part < kPanelVectors; ++part) {
      const typename Dot::template Codes<kBits> codes(packed + part * kLanes * 4);
      const Floats scales = load_halves(product.scales + group_at + part * kLanes * 2);
      const Floats offsets =
          kOffsets ? load_halves(product.offsets + group_at + part * kLanes * 2) : splat(0);
      int64_t row = 0;
      for (; row + kRowsAtOnce <= rows; row += kRowsAtOnce) {
        add_block<kRowsAtOnce, kOffsets>(codes, scales, offsets, x + row, totals[part] + row);
      }
      for (; row < rows; ++row) add_block<1, kOffsets>(codes, scales, offsets, x + row, totals[part] + row);
    }
  }
  INGOT_UNROLL
  for (int part = 0; part < kPanelVectors; ++part) {
    for (int64_t row = 0; row < rows; ++row)
      store_floats(totals[part][row], out + row * out_stride + part * kLanes);
  }
}

}  // namespace
}  // namespace ingot::cpu
