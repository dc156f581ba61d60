// The gated delta rule in its chunked form. A chunk of tokens reads the state once and updates it once, and
// what its tokens tell one another comes from the small triangular matrices of DeltaChunk.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ingot::cpu {
namespace {

// One vector of the state's columns. `state` points at its first row.
template <int kCount>
HWY_INLINE void delta_columns(const DeltaChunk& chunk, float* state, int64_t column, auto vector) {
  Floats by_key[kCount], by_query[kCount], writes[kCount];
  INGOT_UNROLL
  for (int t = 0; t < kCount; ++t) by_key[t] = by_query[t] = splat(0);
  for (int64_t i = 0; i < chunk.key_size; ++i) {
    const Floats row = load_floats(state + i * kMostLanes);
    INGOT_UNROLL
    for (int t = 0; t < kCount; ++t) {
      by_key[t] = hn::MulAdd(row, splat(chunk.keys[t][i]), by_key[t]);
      by_query[t] = hn::MulAdd(row, splat(chunk.queries[t][i]), by_query[t]);
    }
  }
  INGOT_UNROLL
  for (int t = 0; t < kCount; ++t) {
    Floats recalled = by_key[t] * splat(chunk.kept[t]);
    INGOT_UNROLL
    for (int s = 0; s < t; ++s) recalled = hn::MulAdd(writes[s], splat(chunk.key_overlap[t][s]), recalled);
    writes[t] = (vector.load(chunk.values[t] + column) - recalled) * splat(chunk.strength[t]);
    Floats read = by_query[t] * splat(chunk.kept[t]);
    INGOT_UNROLL
    for (int s = 0; s <= t; ++s) read = hn::MulAdd(writes[s], splat(chunk.query_overlap[t][s]), read);
    vector.store(read, chunk.results[t] + column);
  }
  INGOT_UNROLL
  for (int t = 0; t < kCount; ++t) writes[t] *= splat(chunk.lasting[t]);
  const Floats kept = splat(chunk.kept[kCount - 1]);
  for (int64_t i = 0; i < chunk.key_size; ++i) {
    Floats row = load_floats(state + i * kMostLanes) * kept;
    INGOT_UNROLL
    for (int t = 0; t < kCount; ++t) row = hn::MulAdd(writes[t], splat(chunk.keys[t][i]), row);
    store_floats(row, state + i * kMostLanes);
  }
}

inline void delta(const DeltaChunk& chunk, float* state) {
  with_constant<kDeltaChunk>(chunk.count, [&]<int kCount> {
    for_vectors(chunk.value_size, [&](int64_t column, auto vector) {
      float* strip = state + column / kMostLanes * chunk.key_size * kMostLanes;
      delta_columns<kCount>(chunk, strip + column % kMostLanes, column, vector);
    });
  });
}

}  // namespace
}  // namespace ingot::cpu
