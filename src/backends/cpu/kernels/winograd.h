// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), along the channels. A plane holds one entry of
// the transformed square, which are counted row by row.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ingot::cpu {
namespace {

// Of one line of a square, in place.
template <int kSide>
HWY_INLINE void spread_line(Floats (&x)[kSide + 2]) {
  if constexpr (kSide == 2) {
    const Floats a = x[1], b = x[2];
    x[0] = x[0] - b, x[1] = a + b, x[2] = b - a, x[3] = a - x[3];
  } else {
    const Floats even = hn::NegMulAdd(splat(4), x[2], x[4]), odd = hn::NegMulAdd(splat(4), x[1], x[3]);
    const Floats far_even = x[4] - x[2], far_odd = x[3] - x[1];
    x[0] = hn::MulAdd(splat(4), x[0] - x[2], far_even);
    x[5] = hn::NegMulAdd(splat(4), far_odd, x[5] - x[3]);
    x[1] = even + odd, x[2] = even - odd;
    x[3] = hn::MulAdd(splat(2), far_odd, far_even), x[4] = hn::NegMulAdd(splat(2), far_odd, far_even);
  }
}

// Leaves the results at the front.
template <int kSide>
HWY_INLINE void gather_line(Floats (&x)[kSide + 2]) {
  const Floats sum = x[1] + x[2], difference = x[1] - x[2];
  if constexpr (kSide == 2) {
    x[0] = x[0] + sum, x[1] = difference - x[3];
  } else {
    const Floats far_sum = x[3] + x[4], far_difference = x[3] - x[4];
    x[0] = x[0] + sum + far_sum;
    x[1] = hn::MulAdd(splat(2), far_difference, difference);
    x[2] = hn::MulAdd(splat(4), far_sum, sum);
    x[3] = hn::MulAdd(splat(8), far_difference, difference + x[5]);
  }
}

// Applies `change` down the columns of a square, and then along the first kKept rows.
template <int kSize, int kKept>
HWY_INLINE void transform_square(auto read, auto change, auto write) {
  Floats rows[kKept][kSize];
  INGOT_UNROLL
  for (int j = 0; j < kSize; ++j) {
    Floats column[kSize];
    INGOT_UNROLL
    for (int i = 0; i < kSize; ++i) column[i] = read(i * kSize + j);
    change(column);
    INGOT_UNROLL
    for (int i = 0; i < kKept; ++i) rows[i][j] = column[i];
  }
  INGOT_UNROLL
  for (int i = 0; i < kKept; ++i) {
    change(rows[i]);
    INGOT_UNROLL
    for (int j = 0; j < kKept; ++j) write(rows[i][j], i * kKept + j);
  }
}

template <int kSide>
void spread_square(const float* const* pixels, int64_t channels, float* planes, int64_t plane_stride) {
  for_vectors(channels, [=](int64_t at, auto vector) {
    transform_square<kSide + 2, kSide + 2>(
        [=](int index) __attribute__((always_inline)) { return vector.load(pixels[index] + at); },
        [](auto& line) __attribute__((always_inline)) { spread_line<kSide>(line); },
        [=](Floats value, int index)
            __attribute__((always_inline)) { vector.store(value, planes + index * plane_stride + at); });
  });
}

template <int kSide>
void gather_square(const float* planes, int64_t plane_stride, int64_t channels, float* pixels) {
  for_vectors(channels, [=](int64_t at, auto vector) {
    transform_square<kSide + 2, kSide>(
        [=](int index)
            __attribute__((always_inline)) { return vector.load(planes + index * plane_stride + at); },
        [](auto& line) __attribute__((always_inline)) { gather_line<kSide>(line); },
        [=](Floats value, int index)
            __attribute__((always_inline)) { vector.store(value, pixels + index * channels + at); });
  });
}

inline void winograd_in(int side, const float* const* pixels, int64_t channels, float* planes,
                        int64_t plane_stride) {
  (side == 2 ? spread_square<2> : spread_square<4>)(pixels, channels, planes, plane_stride);
}

inline void winograd_out(int side, const float* planes, int64_t plane_stride, int64_t channels,
                         float* pixels) {
  (side == 2 ? gather_square<2> : gather_square<4>)(planes, plane_stride, channels, pixels);
}

}  // namespace
}  // namespace ingot::cpu
