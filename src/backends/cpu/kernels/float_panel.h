// A panel of float weights times a tile of rows, whose totals fill three quarters of the registers.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ingot::cpu {
namespace {

constexpr int kFloatTileRows = HWY_MIN(12, kRegisters * 3 / 4 / kPanelVectors);
// Where a panel is a single vector, a tile has registers for two, and each input that is loaded serves both.
constexpr bool kPairsPanels = 2 * kFloatTileRows * kPanelVectors <= kRegisters * 3 / 4;

// One vector of one column, counted from `columns`, which is an even one.
template <Encoding kEncoding>
HWY_INLINE Floats load_column(const std::byte* columns, int column, int part) {
  const auto words = [&](int line) {
    return hn::LoadU(kI32, reinterpret_cast<const int32_t*>(columns) + line * kPanelRows + part * kLanes);
  };
  if constexpr (kEncoding == Encoding::kF16) {
    return load_halves(columns + (column * kPanelRows + part * kLanes) * 2);
  } else if constexpr (kEncoding == Encoding::kBF16) {
    const Integers pair = words(column / 2);
    return hn::BitCast(kF32,
                       column % 2 == 0 ? hn::ShiftLeft<16>(pair) : hn::And(pair, hn::Set(kI32, ~0xffff)));
  } else {
    return hn::BitCast(kF32, words(column));
  }
}

// For a single row, and a panel of each stream.
template <Encoding kEncoding>
void float_stripe(const Product& product, const int64_t* panels, float* out, int64_t out_stride) {
  constexpr int kColumns = 8, kColumnBytes = kPanelRows * (kEncoding == Encoding::kF32 ? 4 : 2);
  const Fetching fetching = product.fetching;
  const auto* x = reinterpret_cast<const float*>(product.staged);
  with_streams(fetching, [&]<int kCount> {
    Floats totals[kCount * kPanelVectors];
    INGOT_UNROLL
    for (Floats& total : totals) total = splat(0);
    for (int64_t first = 0; first < product.blocks * kBlock; first += kColumns) {
      INGOT_UNROLL
      for (int index = 0; index < kCount * kPanelVectors; ++index) {
        const int part = index % kPanelVectors;
        const std::byte* packed =
            product.codes + panels[index / kPanelVectors] * product.panel_bytes + first * kColumnBytes;
        if (part == 0) prefetch_ahead<kColumns * kColumnBytes>(packed, fetching);
        // Apart from the total, so that a single stream does not wait for each addition.
        Floats sum = splat(x[first]) * load_column<kEncoding>(packed, 0, part);
        INGOT_UNROLL
        for (int column = 1; column < kColumns; ++column)
          sum = hn::MulAdd(splat(x[first + column]), load_column<kEncoding>(packed, column, part), sum);
        totals[index] += sum;
      }
    }
    INGOT_UNROLL
    for (int index = 0; index < kCount * kPanelVectors; ++index)
      store_floats(totals[index], out + index / kPanelVectors * out_stride + index % kPanelVectors * kLanes);
  });
}

template <Encoding kEncoding, int kRows, int kPanels = 1>
HWY_NOINLINE void float_panel(const Product& product, int64_t panel, const std::byte* tile, int64_t /*rows*/,
                              float* out, int64_t out_stride) {
  constexpr int kColumns = 4, kVectors = kPanels * kPanelVectors;
  constexpr int kStepBytes = kColumns * kPanelRows * (kEncoding == Encoding::kF32 ? 4 : 2);
  // With few rows, columns take turns among several totals, so that no addition waits for the one before.
  constexpr int kTurns = kRows * kVectors <= 2 ? 4 : kRows * kVectors <= 4 ? 2 : 1;
  const auto* x = reinterpret_cast<const float*>(tile);
  const int64_t panel_bytes = product.panel_bytes;
  const std::byte* packed = product.codes + panel * panel_bytes;

  Floats totals[kTurns][kRows * kVectors];
  INGOT_UNROLL
  for (auto& turn : totals) {
    INGOT_UNROLL
    for (Floats& total : turn) total = splat(0);
  }
  for (int64_t left = product.width; left > 0; left -= kBlock, x += (kRows - 1) * kBlock) {
    for (const float* end = x + smaller(left, kBlock); x < end; x += kColumns, packed += kStepBytes) {
      INGOT_UNROLL
      for (int each = 0; each < kPanels; ++each) prefetch_ahead<kStepBytes>(packed + each * panel_bytes);
      INGOT_UNROLL
      for (int column = 0; column < kColumns; ++column) {
        // Hiding the address makes each column load its pairs again; there are no registers to keep them in.
        if constexpr (kEncoding == Encoding::kBF16 && kRows == kFloatTileRows)
          asm volatile("" : "+r"(packed));
        Floats weights[kVectors];
        INGOT_UNROLL
        for (int part = 0; part < kVectors; ++part) {
          weights[part] = load_column<kEncoding>(packed + part / kPanelVectors * panel_bytes, column,
                                                 part % kPanelVectors);
        }
        INGOT_UNROLL
        for (int index = 0; index < kRows * kVectors; ++index) {
          Floats& total = totals[column % kTurns][index];
          total = hn::MulAdd(splat(x[index / kVectors * kBlock + column]), weights[index % kVectors], total);
        }
      }
    }
  }
  INGOT_UNROLL
  for (int index = 0; index < kRows * kVectors; ++index) {
    Floats total = totals[0][index];
    INGOT_UNROLL
    for (int turn = 1; turn < kTurns; ++turn) total += totals[turn][index];
    store_floats(total, out + index / kVectors * out_stride + index % kVectors * kLanes);
  }
}

using PanelKernel = void (*)(const Product&, int64_t panel, const std::byte* tile, int64_t rows, float* out,
                             int64_t out_stride);

template <Encoding kEncoding>
PanelKernel float_kernel(int64_t rows) {
  PanelKernel kernel = nullptr;
  with_constant<kFloatTileRows>(rows, [&]<int kRows> { kernel = float_panel<kEncoding, kRows>; });
  return kernel;
}

// For two panels at once, or null.
inline PanelKernel pair_kernel(const Product& product, int64_t rows) {
  if constexpr (kPairsPanels) {
    if (product.method != Method::kFloats || product.borrowed != nullptr || rows != kFloatTileRows)
      return nullptr;
    switch (product.encoding) {
      case Encoding::kF16: return float_panel<Encoding::kF16, kFloatTileRows, 2>;
      case Encoding::kBF16: return float_panel<Encoding::kBF16, kFloatTileRows, 2>;
      default: return float_panel<Encoding::kF32, kFloatTileRows, 2>;
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace ingot::cpu
