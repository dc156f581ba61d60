// The two transforms of Winograd's F(2x2, 3x3), along the channels. Plane 4i + j holds entry (i, j).
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ingot::cpu {
namespace {

inline void winograd_in(const float* const* pixels, int64_t channels, float* planes, int64_t plane_stride) {
  for_vectors(channels, [=](int64_t at, auto vector) {
    constexpr int kFirst[] = {0, 1, 2, 1}, kSecond[] = {2, 2, 1, 3};
    const auto mix = [](int line, Floats first, Floats second) {
      return line == 1 ? first + second : first - second;
    };
    INGOT_UNROLL
    for (int i = 0; i < 4; ++i) {
      Floats row[4];
      INGOT_UNROLL
      for (int j = 0; j < 4; ++j)
        row[j] =
            mix(i, vector.load(pixels[4 * kFirst[i] + j] + at), vector.load(pixels[4 * kSecond[i] + j] + at));
      INGOT_UNROLL
      for (int j = 0; j < 4; ++j)
        vector.store(mix(j, row[kFirst[j]], row[kSecond[j]]), planes + (4 * i + j) * plane_stride + at);
    }
  });
}

inline void winograd_out(const float* planes, int64_t plane_stride, int64_t channels, float* pixels) {
  for_vectors(channels, [=](int64_t at, auto vector) {
    const auto mix = [](int line, Floats a, Floats b, Floats c) { return line == 0 ? a + b + c : a - b - c; };
    const auto entry = [&](int i, int j) { return vector.load(planes + (4 * i + j) * plane_stride + at); };
    INGOT_UNROLL
    for (int i = 0; i < 2; ++i) {
      Floats row[4];
      INGOT_UNROLL
      for (int j = 0; j < 4; ++j) row[j] = mix(i, entry(i, j), entry(i + 1, j), entry(i + 2, j));
      INGOT_UNROLL
      for (int j = 0; j < 2; ++j)
        vector.store(mix(j, row[j], row[j + 1], row[j + 2]), pixels + (2 * i + j) * channels + at);
    }
  });
}

}  // namespace
}  // namespace ingot::cpu
