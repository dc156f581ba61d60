// Attention, a page at a time, with a running softmax.
#pragma once

#include "backends/cpu/kernels/activation.h"

namespace ingot::cpu {
namespace {

constexpr int kQueriesAtOnce = 6;

template <typename Stored>
HWY_INLINE Stored* page_values(const HeadCache& cache, int64_t position) {
  const int64_t page = cache.words[cache.table + position / kPageTokens];
  return reinterpret_cast<Stored*>(cache.pool + page * cache.page_bytes);
}

template <typename Stored>
HWY_INLINE Stored* page_keys(const HeadCache& cache, int64_t position) {
  return page_values<Stored>(cache, position) + kPageTokens * cache.value_size;
}

// Writes `size` floats, `stride` elements apart.
template <typename Stored>
void scatter(const float* from, int64_t size, Stored* to, int64_t stride) {
  for_vectors(size, [=](int64_t at, auto vector) {
    Stored lanes[kLanes];
    if constexpr (sizeof(Stored) == sizeof(float)) {
      store_floats(vector.load(from + at), lanes);
    } else {
      hn::StoreU(hn::DemoteTo(kF16, vector.load(from + at)), kF16, lanes);
    }
    if (stride == 1)
      return static_cast<void>(__builtin_memcpy(to + at, lanes, vector.count() * sizeof(Stored)));
    for (size_t lane = 0; lane < vector.count(); ++lane) to[(at + lane) * stride] = lanes[lane];
  });
}

template <typename Stored>
void remember_as(const HeadCache& cache, int64_t position, const float* key, const float* value) {
  const int64_t slot = position % kPageTokens;
  Stored* keys = page_keys<Stored>(cache, position) + slot;
  Stored* values = page_values<Stored>(cache, position) + slot * cache.value_size;
  // Stores wait for their lines one after another, and prefetches all at once.
  constexpr int64_t kLineSlots = kCacheLine / sizeof(Stored);
  if (slot % kLineSlots == 0) {
    for (int64_t at = 0; at < cache.head_size; ++at) __builtin_prefetch(keys + at * kPageTokens, 1);
    for (int64_t at = 0; at < cache.value_size; ++at) __builtin_prefetch(values + at * kLineSlots, 1);
  }
  scatter(key, cache.head_size, keys, kPageTokens);
  scatter(value, cache.value_size, values, 1);
}

HWY_INLINE float* value_scales(const HeadCache& cache, int64_t position) {
  return reinterpret_cast<float*>(page_keys<int8_t>(cache, position) + kPageTokens * cache.head_size);
}
HWY_INLINE float* key_scales(const HeadCache& cache, int64_t position) {
  return value_scales(cache, position) + (cache.value_size > 0 ? kPageTokens : 0);
}

// As scatter(), in codes. Returns their scale, which is NaN unless every number is finite.
inline float scatter_codes(const float* from, int64_t size, int8_t* to, int64_t stride) {
  Floats largest = splat(1e-30F), zeros = splat(0);
  for_vectors(size, [&](int64_t at, auto vector) {
    largest = hn::Max(largest, hn::Abs(vector.load(from + at)));
    zeros = hn::MulAdd(vector.load(from + at), splat(0), zeros);
  });
  const float scale = hn::ReduceMax(kF32, largest) / 127;
  for_vectors(size, [=](int64_t at, auto vector) {
    int32_t lanes[kLanes];
    hn::StoreU(hn::NearestInt(vector.load(from + at) / splat(scale)), kI32, lanes);
    for (size_t lane = 0; lane < vector.count(); ++lane)
      to[(at + lane) * stride] = static_cast<int8_t>(lanes[lane]);
  });
  return scale + hn::ReduceSum(kF32, zeros);
}

inline void remember(const HeadCache& cache, int64_t position, const float* key, const float* value) {
  if (cache.encoding != Encoding::kInt8) {
    return (cache.encoding == Encoding::kF16 ? remember_as<hwy::float16_t>
                                             : remember_as<float>)(cache, position, key, value);
  }
  const int64_t slot = position % kPageTokens, size = cache.value_size;
  key_scales(cache, position)[slot] =
      scatter_codes(key, cache.head_size, page_keys<int8_t>(cache, position) + slot, kPageTokens);
  if (size == 0) return;
  value_scales(cache, position)[slot] =
      scatter_codes(value, size, page_values<int8_t>(cache, position) + slot * size, 1);
}

// c [rows, columns] += a [rows, depth] * b [depth, columns], which is both of attention's products.
template <typename Stored>
struct PageProduct {
  const float* a;
  int64_t a_stride;
  const Stored* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  int64_t depth;
  bool adds;               // otherwise c is overwritten
  const Stored* upcoming;  // is fetched as b is read, being of the same size
};

template <int kRows, int kVectors, typename Stored>
HWY_INLINE void multiply_columns(const PageProduct<Stored>& product, int64_t column) {
  Floats totals[kRows * kVectors];
  const auto place = [&](int index) {
    return product.c + index / kVectors * product.c_stride + column + index % kVectors * kLanes;
  };
  INGOT_UNROLL
  for (int index = 0; index < kRows * kVectors; ++index)
    totals[index] = product.adds ? load_floats(place(index)) : splat(0);
  // In the order of memory, and at the pace at which b is used up.
  const Stored* upcoming = product.upcoming + column * product.depth;
  for (int64_t step = 0, at = column; step < product.depth;
       ++step, at += product.b_stride, upcoming += kVectors * kLanes) {
    Floats b[kVectors];
    INGOT_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      b[vector] = load_floats(product.b + at + vector * kLanes);
      if (vector * kLanes * sizeof(Stored) % kCacheLine == 0) __builtin_prefetch(upcoming + vector * kLanes);
    }
    INGOT_UNROLL
    for (int index = 0; index < kRows * kVectors; ++index) {
      const Floats a = splat(product.a[index / kVectors * product.a_stride + step]);
      totals[index] = hn::MulAdd(a, b[index % kVectors], totals[index]);
    }
  }
  INGOT_UNROLL
  for (int index = 0; index < kRows * kVectors; ++index) store_floats(totals[index], place(index));
}

// Rounds the columns up to whole vectors. The extra ones read on into the next row of b, or from the last
// values into the keys, and land in the padding of c.
template <int kRows, typename Stored>
HWY_NOINLINE void multiply_page(const PageProduct<Stored>& product, int64_t columns) {
  constexpr int kVectors = (kRows + 1) * 4 < kRegisters ? 4 : 2;
  int64_t column = 0;
  for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
    multiply_columns<kRows, kVectors>(product, column);
  }
  for (; column < columns; column += kLanes) multiply_columns<kRows, 1>(product, column);
}

// Turns one query's scores for a page into weights, and brings its earlier sums to the same footing. Scores
// outside `slots` may be anything, NaN included.
inline void weigh(float* scores, Range slots, SoftmaxState& state, float* sums, int64_t stride) {
  if (slots.first > 0 || slots.last < kPageTokens) {
    for (int at = 0; at < kPageTokens; at += kLanes) {
      const Floats slot = hn::Iota(kF32, at);
      const auto visible = hn::And(slot >= splat(static_cast<float>(slots.first)),
                                   slot < splat(static_cast<float>(slots.last)));
      store_floats(hn::IfThenElse(visible, load_floats(scores + at), splat(-kInfinity)), scores + at);
    }
  }
  Floats largest = splat(state.largest);
  INGOT_UNROLL
  for (int at = 0; at < kPageTokens; at += kLanes) largest = hn::Max(largest, load_floats(scores + at));
  largest = hn::MaxOfLanes(kF32, largest);
  if (hn::GetLane(largest) > state.largest) {
    const Floats factor = exp_nonpositive(splat(state.largest) - largest);
    for (int64_t at = 0; at < stride; at += kLanes) store_floats(load_floats(sums + at) * factor, sums + at);
    state = {hn::GetLane(largest), state.total * hn::GetLane(factor)};
  }
  Floats total = splat(0);
  for (int at = 0; at < kPageTokens; at += kLanes) {
    const Floats weights = exp_nonpositive(load_floats(scores + at) - largest);
    store_floats(weights, scores + at);
    total += weights;
  }
  state.total += hn::ReduceSum(kF32, total);
}

HWY_INLINE void scale_by(const float* scales, float* scores) {
  INGOT_UNROLL
  for (int at = 0; at < kPageTokens; at += kLanes)
    store_floats(load_floats(scores + at) * load_floats(scales + at), scores + at);
}

HWY_NOINLINE void cap_softly(float* scores, float cap) {
  for (int at = 0; at < kPageTokens; at += kLanes)
    store_floats(hyperbolic_tangent(load_floats(scores + at) / splat(cap)) * splat(cap), scores + at);
}

HWY_NOINLINE void add_bias(float* scores, int64_t slots, const DistanceBias& bias, int64_t query,
                           int64_t start) {
  const float* own = bias.table + query % bias.heads * (2 * bias.reach + 1) + bias.reach;
  const int64_t distance = start - bias.position - query / bias.heads;
  for (int64_t slot = 0; slot < slots; ++slot)
    scores[slot] += own[larger(smaller(distance + slot, bias.reach), -bias.reach)];
}

// Lets kRows queries, from `first` on, meet the page that starts at the position `start`.
template <int kRows, typename Stored>
void attend_page(const HeadCache& cache, const QueryTile& tile, int64_t first, int64_t start) {
  const Range* visible = tile.visible + first;
  // Only these slots are sure to have been written.
  const int64_t first_slot = larger(visible[0].first - start, 0);
  const int64_t last_slot = smaller(visible[kRows - 1].last - start, kPageTokens);
  if (first_slot >= last_slot) return;
  const bool has_values = cache.value_size > 0;
  const Stored* values =
      has_values ? page_values<Stored>(cache, start) : static_cast<Stored*>(tile.turned_keys);
  const int64_t value_size = has_values ? cache.value_size : cache.head_size;
  const int64_t next = start + kPageTokens < tile.keys.last ? start + kPageTokens : start;
  float* sums = tile.sums + first * tile.stride;

  alignas(kCacheLine) float scores[kRows * kPageTokens];
  multiply_page<kRows, Stored>({.a = tile.queries + first * tile.stride,
                                .a_stride = tile.stride,
                                .b = page_keys<Stored>(cache, start),
                                .b_stride = kPageTokens,
                                .c = scores,
                                .c_stride = kPageTokens,
                                .depth = cache.head_size,
                                .adds = false,
                                .upcoming = values},
                               last_slot);
  for (int row = 0; row < kRows; ++row) {
    float* own = scores + row * kPageTokens;
    if constexpr (sizeof(Stored) == 1) scale_by(key_scales(cache, start), own);
    if (tile.soft_cap > 0) cap_softly(own, tile.soft_cap);
    if (tile.bias.table != nullptr) add_bias(own, last_slot, tile.bias, first + row, start);
    weigh(own, {visible[row].first - start, visible[row].last - start}, tile.states[first + row],
          sums + row * tile.stride, tile.stride);
    if constexpr (sizeof(Stored) == 1) scale_by(value_scales(cache, start), own);
  }
  multiply_page<kRows, Stored>({.a = scores + first_slot,
                                .a_stride = kPageTokens,
                                .b = values + first_slot * value_size,
                                .b_stride = value_size,
                                .c = sums,
                                .c_stride = tile.stride,
                                .depth = last_slot - first_slot,
                                .adds = true,
                                .upcoming = page_keys<Stored>(cache, next)},
                               value_size);
}

// From [feature][position] to [position][feature], once for all the queries of a tile.
template <typename Stored>
void turn_keys(const Stored* keys, int64_t size, int64_t slots, Stored* to) {
  for (int64_t slot = 0; slot < slots; ++slot) {
    for (int64_t feature = 0; feature < size; ++feature)
      to[slot * size + feature] = keys[feature * kPageTokens + slot];
  }
}

template <typename Stored>
void attend_as(const HeadCache& cache, const QueryTile& tile) {
  __builtin_memset(tile.sums, 0, tile.count * tile.stride * sizeof(float));
  // Finite, so that a page with nothing visible gives weights of zero rather than NaN.
  for (int64_t query = 0; query < tile.count; ++query) tile.states[query] = {-__FLT_MAX__, 0};
  for (int64_t start = tile.keys.first; start < tile.keys.last; start += kPageTokens) {
    if (cache.value_size == 0) {
      turn_keys(page_keys<Stored>(cache, start), cache.head_size,
                smaller(tile.visible[tile.count - 1].last - start, kPageTokens),
                static_cast<Stored*>(tile.turned_keys));
    }
    for (int64_t first = 0; first < tile.count;) {
      // Seven queries go faster as four and three than as six and one.
      const int64_t left = tile.count - first;
      const int64_t rows = left <= kQueriesAtOnce ? left : smaller((left + 1) / 2, kQueriesAtOnce);
      with_constant<kQueriesAtOnce>(
          rows, [&]<int kRows> { attend_page<kRows, Stored>(cache, tile, first, start); });
      first += rows;
    }
  }
}

inline void attend(const HeadCache& cache, const QueryTile& tile) {
  switch (cache.encoding) {
    case Encoding::kInt8: return attend_as<int8_t>(cache, tile);
    case Encoding::kF16: return attend_as<hwy::float16_t>(cache, tile);
    default: return attend_as<float>(cache, tile);
  }
}

}  // namespace
}  // namespace ingot::cpu
