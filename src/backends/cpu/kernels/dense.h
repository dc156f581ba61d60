// Rows of activations, where they lie, times panels of other activations.
#pragma once

#include "backends/cpu/kernels/float_panel.h"

namespace ingot::cpu {
namespace {

template <int kRows>
HWY_NOINLINE void dense_tile(const float* panel, int64_t depth, int64_t columns, const float* x,
                             int64_t x_stride, float* result, int64_t result_stride) {
  Floats totals[kRows * kPanelVectors];
  INGOT_UNROLL
  for (Floats& total : totals) total = splat(0);
  for (const float* end = x + depth; x < end; ++x, panel += kPanelRows) {
    prefetch_ahead<kPanelRows * sizeof(float)>(reinterpret_cast<const std::byte*>(panel));
    Floats weights[kPanelVectors];
    INGOT_UNROLL
    for (int part = 0; part < kPanelVectors; ++part) weights[part] = load_floats(panel + part * kLanes);
    INGOT_UNROLL
    for (int index = 0; index < kRows * kPanelVectors; ++index) {
      totals[index] = hn::MulAdd(splat(x[index / kPanelVectors * x_stride]), weights[index % kPanelVectors],
                                 totals[index]);
    }
  }
  INGOT_UNROLL
  for (int index = 0; index < kRows * kPanelVectors; ++index) {
    const int column = index % kPanelVectors * kLanes;
    float* to = result + index / kPanelVectors * result_stride + column;
    if (columns >= kPanelRows) {
      store_floats(totals[index], to);
    } else if (columns > column) {
      hn::StoreN(totals[index], kF32, to, columns - column);
    }
  }
}

inline void multiply_dense(const DenseProduct& product, int64_t rows, const float* x, int64_t x_stride,
                           float* result, int64_t result_stride) {
  for (int64_t column = 0; column < product.columns; column += kPanelRows) {
    const float* panel = product.panels + column / kPanelRows * product.panel_stride;
    for (int64_t row = 0; row < rows; row += kFloatTileRows) {
      with_constant<kFloatTileRows>(rows - row, [&]<int kRows> {
        dense_tile<kRows>(panel, product.depth, product.columns - column, x + row * x_stride, x_stride,
                          result + row * result_stride + column, result_stride);
      });
    }
  }
}

}  // namespace
}  // namespace ingot::cpu
