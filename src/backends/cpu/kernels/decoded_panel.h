// A panel in any quantized format times a tile of rows. Its weights are decoded to floats, as many at a time
// as the first-level cache holds, and those are multiplied like any others.
#pragma once

#include "backends/cpu/kernels/float_panel.h"
#include "backends/cpu/kernels/integer_panel.h"

namespace ingot::cpu {
namespace {

HWY_INLINE Floats table_levels(const float* table, Integers codes) {
  const auto lanes = hn::IndicesFromVec(kF32, hn::And(codes, hn::Set(kI32, kLanes - 1)));
  Floats levels = hn::TableLookupLanes(load_floats(table), lanes);
  INGOT_UNROLL
  for (int first = kLanes; first < 16; first += kLanes) {
    levels = hn::IfThenElse(hn::RebindMask(kF32, codes > hn::Set(kI32, first - 1)),
                            hn::TableLookupLanes(load_floats(table + first), lanes), levels);
  }
  return levels;
}

// Of the code in each lane's top byte. Taken as normal, a subnormal code gives half its value plus 2^-7.
HWY_INLINE Floats fp8_levels(Integers codes) {
  const Integers size = hn::And(hn::ShiftRight<4>(codes), hn::Set(kI32, 127 << 20));
  const Floats normal = hn::BitCast(kF32, size + hn::Set(kI32, 120 << 23));
  return hn::CopySignToAbs(hn::Min(normal, hn::MulSub(normal, splat(2), splat(0x1p-6F))),
                           hn::BitCast(kF32, codes));
}

// Calls take(column, part, its weights, those of the next column) for the even columns of one block.
template <int kBits>
HWY_INLINE void decode_block(const Product& product, int64_t panel, int64_t block, auto take) {
  const std::byte* packed =
      product.codes + panel * product.panel_bytes + block * kPanelRows * kBlock * kBits / 8;
  const float* table = product.table;
  const bool is_fp8 = product.encoding == Encoding::kFp8;
  PanelGrids grids;
  for (int half = 0; half < 2; ++half) {
    if (product.group_shift < 0) {
      load_grids<true>(product, panel, 2 * block + half, grids);
    } else if (half == 0) {
      load_grids<false>(product, panel, block >> product.group_shift, grids);
    }
    for (int part = 0; part < kPanelVectors; ++part) {
      const Floats scale = grids.scales[part], offset = grids.offsets[part];
      for (int quad = half * kQuads / 2; quad < (half + 1) * kQuads / 2; ++quad) {
        const Integers four = hn::BitCast(kI32, quad_codes<kBits>(packed, quad, part));
        const auto weights = [&](int column) __attribute__((always_inline)) {
          const Integers codes = hn::And(hn::ShiftRightSame(four, 8 * column), hn::Set(kI32, 255));
          const Floats levels = kBits <= 4 && table != nullptr ? table_levels(table, codes)
                                : kBits == 8 && is_fp8         ? fp8_levels(hn::ShiftLeft<24>(codes))
                                                               : hn::ConvertTo(kF32, codes);
          return hn::MulAdd(levels, scale, offset);
        };
        take(4 * quad, part, weights(0), weights(1));
        take(4 * quad + 2, part, weights(2), weights(3));
      }
    }
  }
}

// Likewise for `count` blocks, whose columns count on.
HWY_INLINE void decode_blocks(const Product& product, int64_t panel, int64_t first, int64_t count,
                              auto take) {
  with_constant<7>(product.bits - 1, [&]<int kFewer> {
    for (int64_t block = 0; block < count; ++block) {
      decode_block<kFewer + 1>(product, panel, first + block,
                               [=](int column, int part, Floats even, Floats odd) {
                                 take(block * kBlock + column, part, even, odd);
                               });
    }
  });
}

// Writes them as [column][row of the panel].
HWY_NOINLINE inline void decode_to_floats(const Product& product, int64_t panel, int64_t first, int64_t count,
                                          float* weights) {
  decode_blocks(product, panel, first, count, [=](int64_t column, int part, Floats even, Floats odd) {
    store_floats(even, weights + column * kPanelRows + part * kLanes);
    store_floats(odd, weights + (column + 1) * kPanelRows + part * kLanes);
  });
}

inline void decoded_panel(const Product& product, int64_t panel, const std::byte* tile, int64_t rows,
                          float* out, int64_t out_stride) {
  constexpr int kBlocksAtOnce = 8;
  alignas(kCacheLine) float weights[kBlocksAtOnce * kBlock * kPanelRows];
  alignas(kCacheLine) float sums[kFloatTileRows * kPanelRows];
  const PanelKernel multiply_floats = float_kernel<Encoding::kF32>(rows);
  Product decoded = product;
  decoded.codes = reinterpret_cast<const std::byte*>(weights);
  for (int64_t first = 0; first < product.blocks; first += kBlocksAtOnce) {
    decoded.blocks = smaller(kBlocksAtOnce, product.blocks - first);
    decoded.width = decoded.blocks * kBlock;
    decode_to_floats(product, panel, first, decoded.blocks, weights);
    multiply_floats(decoded, 0, tile + first * rows * kBlock * sizeof(float), rows, sums, kPanelRows);
    for (int64_t at = 0; at < rows * kPanelRows; at += kLanes) {
      float* total = out + at / kPanelRows * out_stride + at % kPanelRows;
      store_floats(first == 0 ? load_floats(sums + at) : load_floats(sums + at) + load_floats(total), total);
    }
  }
}

// A single row uses each weight once, so it is not worth storing.
inline void fp8_stripe(const Product& product, const int64_t* panels, float* out, int64_t out_stride) {
  const auto* x = reinterpret_cast<const float*>(product.staged);
  Floats totals[kStreams * kPanelVectors];
  for (Floats& total : totals) total = splat(0);
  for (int64_t block = 0; block < product.blocks; ++block, x += kBlock) {
    for (int stream = 0; stream < product.fetching.streams; ++stream) {
      const std::byte* packed =
          product.codes + panels[stream] * product.panel_bytes + block * kPanelRows * kBlock;
      prefetch_ahead<kPanelRows * kBlock>(packed, product.fetching);
      Floats scales[kPanelVectors];
      load_scales(product.scales, product.scale_type,
                  panels[stream] * product.scale_units + (block >> product.group_shift), scales);
      for (int part = 0; part < kPanelVectors; ++part) {
        Floats sums[2] = {splat(0), splat(0)};
        INGOT_UNROLL
        for (int column = 0; column < kBlock; ++column) {
          const Integers four = hn::BitCast(kI32, quad_codes<8>(packed, column / 4, part));
          const Floats levels = fp8_levels(hn::ShiftLeftSame(four, 24 - column % 4 * 8));
          sums[column % 2] = hn::MulAdd(levels, splat(x[column]), sums[column % 2]);
        }
        Floats& total = totals[stream * kPanelVectors + part];
        total = hn::MulAdd(sums[0] + sums[1], scales[part], total);
      }
    }
  }
  for (int index = 0; index < product.fetching.streams * kPanelVectors; ++index)
    store_floats(totals[index], out + index / kPanelVectors * out_stride + index % kPanelVectors * kLanes);
}

inline void decoded_stripe(const Product& product, const int64_t* panels, float* out, int64_t out_stride) {
  if (product.encoding == Encoding::kFp8 && product.group_shift >= 0)
    return fp8_stripe(product, panels, out, out_stride);
  for (int stream = 0; stream < product.fetching.streams; ++stream)
    decoded_panel(product, panels[stream], product.staged, 1, out + stream * out_stride, out_stride);
}

}  // namespace
}  // namespace ingot::cpu
