// A panel in any quantized format times a tile of rows. Its weights are decoded to floats, as many at a time
// as the first-level cache holds, and those are multiplied like any others.
#pragma once

#include "backends/cpu/kernels/float_panel.h"
#include "backends/cpu/kernels/integer_panel.h"

namespace ingot::cpu {
namespace {

// One vector from a plane of scales or offsets, from its number `index` on.
inline Floats load_scales(const std::byte* plane, ScaleType type, int64_t index) {
  const auto widened = [=]<typename Stored>(Stored /*type*/) {
    const hn::Rebind<Stored, decltype(kI32)> narrow;
    return hn::PromoteTo(kI32, hn::LoadU(narrow, reinterpret_cast<const Stored*>(plane) + index));
  };
  switch (type) {
    case ScaleType::kF16: return load_halves(plane + index * 2);
    case ScaleType::kBF16: return hn::BitCast(kF32, hn::ShiftLeft<16>(widened(uint16_t{})));
    case ScaleType::kE8M0: return hn::BitCast(kF32, hn::ShiftLeft<23>(widened(uint8_t{})));
    case ScaleType::kF32: break;
  }
  return load_floats(reinterpret_cast<const float*>(plane) + index);
}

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

HWY_INLINE Floats fp8_levels(Integers codes) {
  const Integers size = hn::And(codes, hn::Set(kI32, 127));
  const Floats normal = hn::BitCast(kF32, hn::ShiftLeft<20>(size) + hn::Set(kI32, 120 << 23));
  const Floats level = hn::IfThenElse(hn::RebindMask(kF32, size < hn::Set(kI32, 8)),
                                      hn::ConvertTo(kF32, size) * splat(0x1p-9F), normal);
  return hn::CopySignToAbs(level, hn::BitCast(kF32, hn::ShiftLeft<24>(codes)));
}

// Writes one block as [column][row of the panel].
template <int kBits>
void decode_block(const Product& product, int64_t panel, int64_t block, float* weights) {
  const std::byte* packed =
      product.codes + panel * product.panel_bytes + block * kPanelRows * kBlock * kBits / 8;
  const float* table = product.table;
  const bool is_fp8 = product.encoding == Encoding::kFp8;
  const Integers zero_point = hn::Set(kI32, product.zero_point);
  for (int half = 0; half < 2; ++half) {
    const int64_t group = (2 * block + half) >> (product.group_shift + 1);
    for (int part = 0; part < kPanelVectors; ++part) {
      const int64_t index = (panel * product.groups + group) * kPanelRows + part * kLanes;
      const Floats scale = load_scales(product.scales, product.scale_type, index);
      const Floats offset =
          product.offsets != nullptr ? load_scales(product.offsets, product.scale_type, index) : splat(0);
      for (int quad = half * kQuads / 2; quad < (half + 1) * kQuads / 2; ++quad) {
        Integers four = hn::BitCast(kI32, quad_codes<kBits>(packed, quad, part));
        INGOT_UNROLL
        for (int column = 0; column < 4; ++column, four = hn::ShiftRight<8>(four)) {
          const Integers codes = hn::And(four, hn::Set(kI32, 255));
          const Floats levels = kBits <= 4 && table != nullptr ? table_levels(table, codes)
                                : kBits == 8 && is_fp8         ? fp8_levels(codes)
                                                               : hn::ConvertTo(kF32, codes - zero_point);
          store_floats(hn::MulAdd(levels, scale, offset),
                       weights + (4 * quad + column) * kPanelRows + part * kLanes);
        }
      }
    }
  }
}

inline void decoded_panel(const Product& product, int64_t panel, const std::byte* tile, int64_t rows,
                          float* out, int64_t out_stride) {
  constexpr int kBlocksAtOnce = 8;
  alignas(kCacheLine) float weights[kBlocksAtOnce * kBlock * kPanelRows];
  alignas(kCacheLine) float sums[kFloatTileRows * kPanelRows];
  auto decode = decode_block<8>;
  with_constant<7>(product.bits - 1, [&]<int kFewer> { decode = decode_block<kFewer + 1>; });
  const PanelKernel multiply_floats = float_kernel<Encoding::kF32>(rows);
  Product decoded = product;
  decoded.codes = reinterpret_cast<const std::byte*>(weights);
  for (int64_t first = 0; first < product.blocks; first += kBlocksAtOnce) {
    decoded.blocks = smaller(kBlocksAtOnce, product.blocks - first);
    for (int64_t block = 0; block < decoded.blocks; ++block)
      decode(product, panel, first + block, weights + block * kBlock * kPanelRows);
    multiply_floats(decoded, 0, tile + first * rows * kBlock * sizeof(float), rows, sums, kPanelRows);
    for (int64_t at = 0; at < rows * kPanelRows; at += kLanes) {
      float* total = out + at / kPanelRows * out_stride + at % kPanelRows;
      store_floats(first == 0 ? load_floats(sums + at) : load_floats(sums + at) + load_floats(total), total);
    }
  }
}

inline void decoded_stripe(const Product& product, const int64_t* panels, float* out, int64_t out_stride) {
  for (int stream = 0; stream < kStreams; ++stream)
    decoded_panel(product, panels[stream], product.staged, 1, out + stream * out_stride, out_stride);
}

}  // namespace
}  // namespace ingot::cpu
