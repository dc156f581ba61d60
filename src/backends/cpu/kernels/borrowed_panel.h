// Sixteen rows of a borrowed matrix, which lie in a checkpoint as plain rows of bf16. A few rows of input are
// multiplied along them, and the lanes are summed in the end. For many, they are first turned into a panel.
#pragma once

#include "backends/cpu/kernels/float_panel.h"

namespace ingot::cpu {
namespace {

constexpr int kBf16BlockBytes = kBlock * 2;
// With four rows of weights, their sums fill three quarters of the registers.
constexpr int kAlongRows = kRegisters * 3 / 16;
constexpr hn::Full128<float> kFourFloats;

HWY_INLINE void find_panel_rows(const Product& product, int64_t panel, int count, const std::byte** rows) {
  find_rows(*product.borrowed, product.first_borrowed + panel * kPanelRows, count, rows);
}

HWY_INLINE Floats load_bf16(const std::byte* from) {
  constexpr hn::Rebind<hwy::bfloat16_t, decltype(kF32)> kNarrow;
  return hn::PromoteTo(kF32, hn::LoadU(kNarrow, reinterpret_cast<const hwy::bfloat16_t*>(from)));
}

// Transposes each square of four lanes.
HWY_INLINE void transpose_fours(Floats* four) {
  const Floats a = hn::InterleaveLower(kF32, four[0], four[2]),
               b = hn::InterleaveLower(kF32, four[1], four[3]),
               c = hn::InterleaveUpper(kF32, four[0], four[2]),
               d = hn::InterleaveUpper(kF32, four[1], four[3]);
  four[0] = hn::InterleaveLower(kF32, a, b), four[1] = hn::InterleaveUpper(kF32, a, b);
  four[2] = hn::InterleaveLower(kF32, c, d), four[3] = hn::InterleaveUpper(kF32, c, d);
}

template <typename Tag>
HWY_INLINE auto folded_to_four(Tag tag, hn::Vec<Tag> values) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return values;
  } else {
    constexpr hn::Half<Tag> kHalf;
    return folded_to_four(kHalf,
                          hn::LowerHalf(kHalf, values) + hn::UpperHalf(hn::Half<decltype(tag)>(), values));
  }
}

// The sum of each one's lanes.
HWY_INLINE void store_sums(Floats* four, float* to) {
  transpose_fours(four);
  hn::StoreU(folded_to_four(kF32, (four[0] + four[1]) + (four[2] + four[3])), kFourFloats, to);
}

// For a single row, and a panel of each stream. A row of weights is mostly followed by one that is read soon.
inline void borrowed_stripe(const Product& product, const int64_t* panels, float* out, int64_t out_stride) {
  const Fetching fetching = product.fetching;
  with_streams(fetching, [&]<int kCount> {
    const std::byte* rows[kCount][kPanelRows];
    for (int stream = 0; stream < kCount; ++stream)
      find_panel_rows(product, panels[stream], kPanelRows, rows[stream]);
    Floats totals[kCount][kPanelRows];
    for (int row = 0; row < kPanelRows; ++row) {
      Floats sums[kCount];
      INGOT_UNROLL
      for (Floats& sum : sums) sum = splat(0);
      const auto* x = reinterpret_cast<const float*>(product.staged);
      for (int64_t at = 0; at < product.blocks * kBf16BlockBytes; at += kBf16BlockBytes, x += kBlock) {
        INGOT_UNROLL
        for (int stream = 0; stream < kCount; ++stream) {
          const std::byte* weights = rows[stream][row] + at;
          prefetch_ahead<kBf16BlockBytes>(weights, fetching);
          Floats sum = load_floats(x) * load_bf16(weights);
          INGOT_UNROLL
          for (int column = kLanes; column < kBlock; column += kLanes)
            sum = hn::MulAdd(load_floats(x + column), load_bf16(weights + 2 * column), sum);
          sums[stream] += sum;
        }
      }
      INGOT_UNROLL
      for (int stream = 0; stream < kCount; ++stream) totals[stream][row] = sums[stream];
    }
    for (int stream = 0; stream < kCount; ++stream) {
      for (int row = 0; row < kPanelRows; row += 4)
        store_sums(totals[stream] + row, out + stream * out_stride + row);
    }
  });
}

// Four rows of weights, which the next four follow in `weights`, times some rows of a tile.
template <int kRows>
HWY_NOINLINE void multiply_along(const std::byte* const* weights, int64_t blocks, const float* x,
                                 int64_t x_step, bool fetches, float* out, int64_t out_stride) {
  Floats sums[kRows * 4];
  INGOT_UNROLL
  for (Floats& sum : sums) sum = splat(0);
  for (int64_t at = 0; at < blocks * kBf16BlockBytes; at += kBf16BlockBytes, x += x_step) {
    if (fetches) {
      INGOT_UNROLL
      for (int next = 4; next < 8; ++next) __builtin_prefetch(weights[next] + at, 0, 2);
    }
    _Pragma("GCC unroll 2") for (int column = 0; column < kBlock; column += kLanes) {
      INGOT_UNROLL
      for (int output = 0; output < 4; ++output) {
        const Floats own = load_bf16(weights[output] + at + 2 * column);
        INGOT_UNROLL
        for (int row = 0; row < kRows; ++row)
          sums[row * 4 + output] =
              hn::MulAdd(load_floats(x + row * kBlock + column), own, sums[row * 4 + output]);
      }
    }
  }
  INGOT_UNROLL
  for (int row = 0; row < kRows; ++row) store_sums(sums + row * 4, out + row * out_stride);
}

inline void borrowed_panel(const Product& product, int64_t panel, const std::byte* tile, int64_t rows,
                           float* out, int64_t out_stride) {
  const std::byte* weights[kPanelRows + 4];
  find_panel_rows(product, panel, kPanelRows + 4, weights);
  const int64_t most = rows <= 2 * kAlongRows && rows > kAlongRows ? (rows + 1) / 2 : kAlongRows;
  for (int output = 0; output < kPanelRows; output += 4) {
    for (int64_t row = 0; row < rows; row += most) {
      with_constant<kAlongRows>(smaller(most, rows - row), [&]<int kRows> {
        multiply_along<kRows>(weights + output, product.blocks,
                              reinterpret_cast<const float*>(tile) + row * kBlock, rows * kBlock, row == 0,
                              out + row * out_stride + output, out_stride);
      });
    }
  }
}

// Sixteen bytes of every fourth row.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_quarters(Tag tag, const std::byte* const* rows, int64_t at) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::BitCast(
        tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), reinterpret_cast<const uint8_t*>(*rows + at)));
  } else {
    constexpr hn::Half<Tag> kHalf;
    return hn::Combine(tag, load_quarters(kHalf, rows + hn::MaxLanes(kHalf), at),
                       load_quarters(kHalf, rows, at));
  }
}

// Writes some blocks as Layout::kPanels has them.
HWY_NOINLINE inline void turn_into_panel(const Product& product, int64_t panel, int64_t first, int64_t blocks,
                                         float* pairs) {
  const std::byte* rows[kPanelRows];
  find_panel_rows(product, panel, kPanelRows, rows);
  for (int64_t at = first * kBf16BlockBytes; at < (first + blocks) * kBf16BlockBytes; at += kBf16BlockBytes) {
    for (int part = 0; part < kPanelVectors; ++part) {
      // A row's line is used up at once, since the rows of a panel may all share a set of the cache.
      Floats pieces[4][4];
      INGOT_UNROLL
      for (int index = 0; index < 16; ++index)
        pieces[index % 4][index / 4] =
            load_quarters(kF32, rows + part * kLanes + index / 4, at + index % 4 * 16);
      INGOT_UNROLL
      for (Floats* four : pieces) transpose_fours(four);
      INGOT_UNROLL
      for (int pair = 0; pair < 16; ++pair)
        store_floats(pieces[pair / 4][pair % 4], pairs + pair * kPanelRows + part * kLanes);
    }
    pairs += kBlock / 2 * kPanelRows;
  }
}

}  // namespace
}  // namespace ingot::cpu
