// A panel of float weights times a tile of rows, whose totals fill three quarters of the registers.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ingot::cpu {
namespace {

constexpr int kFloatTileRows = HWY_MIN(12, kRegisters * 3 / 4 / kPanelVectors);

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

template <Encoding kEncoding>
void float_stripe(const Product& product, const int64_t* panels, float* out, int64_t out_stride) {
  constexpr int kColumnBytes = kPanelRows * (kEncoding == Encoding::kF32 ? 4 : 2);
  const auto* x = reinterpret_cast<const float*>(product.staged);
  Floats totals[kStreams * kPanelVectors];
  INGOT_UNROLL
  for (Floats& total : totals) total = splat(0);
  for (int64_t pair = 0; pair < product.blocks * kBlock; pair += 2) {
    INGOT_UNROLL
    for (int index = 0; index < kStreams * kPanelVectors; ++index) {
      const std::byte* packed =
          product.codes + panels[index / kPanelVectors] * product.panel_bytes + pair * kColumnBytes;
      INGOT_UNROLL
      for (int column = 0; column < 2; ++column) {
        totals[index] =
            hn::MulAdd(splat(x[pair + column]), load_column<kEncoding>(packed, column, index % kPanelVectors),
                       totals[index]);
      }
    }
  }
  INGOT_UNROLL
  for (int index = 0; index < kStreams * kPanelVectors; ++index) {
    store_floats(totals[index], out + index / kPanelVectors * out_stride + index % kPanelVectors * kLanes);
  }
}

template <Encoding kEncoding, int kRows>
HWY_NOINLINE void float_panel(const Product& product, int64_t panel, const std::byte* tile, int64_t /*rows*/,
                              float* out, int64_t out_stride) {
  constexpr int kColumns = 4;
  constexpr int kStepBytes = kColumns * kPanelRows * (kEncoding == Encoding::kF32 ? 4 : 2);
  // With few rows, columns take turns among several totals, so that no addition waits for the one before.
  constexpr int kTurns = kRows * kPanelVectors <= 2 ? 4 : kRows * kPanelVectors <= 4 ? 2 : 1;
  const auto* x = reinterpret_cast<const float*>(tile);
  const std::byte* packed = product.codes + panel * product.panel_bytes;

  Floats totals[kTurns][kRows * kPanelVectors];
  INGOT_UNROLL
  for (auto& turn : totals) {
    INGOT_UNROLL
    for (Floats& total : turn) total = splat(0);
  }
  for (int64_t block = 0; block < product.blocks; ++block, x += (kRows - 1) * kBlock) {
    for (const float* end = x + kBlock; x < end; x += kColumns, packed += kStepBytes) {
      prefetch_ahead<kStepBytes>(packed);
      INGOT_UNROLL
      for (int column = 0; column < kColumns; ++column) {
        // Hiding the address makes each column load its pairs again; there are no registers to keep them in.
        if constexpr (kEncoding == Encoding::kBF16 && kRows == kFloatTileRows)
          asm volatile("" : "+r"(packed));
        Floats weights[kPanelVectors];
        INGOT_UNROLL
        for (int part = 0; part < kPanelVectors; ++part)
          weights[part] = load_column<kEncoding>(packed, column, part);
        INGOT_UNROLL
        for (int index = 0; index < kRows * kPanelVectors; ++index) {
          Floats& total = totals[column % kTurns][index];
          total = hn::MulAdd(splat(x[index / kPanelVectors * kBlock + column]),
                             weights[index % kPanelVectors], total);
        }
      }
    }
  }
  INGOT_UNROLL
  for (int index = 0; index < kRows * kPanelVectors; ++index) {
    Floats total = totals[0][index];
    INGOT_UNROLL
    for (int turn = 1; turn < kTurns; ++turn) total += totals[turn][index];
    store_floats(total, out + index / kPanelVectors * out_stride + index % kPanelVectors * kLanes);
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

}  // namespace
}  // namespace ingot::cpu
