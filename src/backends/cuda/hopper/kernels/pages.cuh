// What the attention kernels share: the pages of keys and values, and how a new token enters them.
#pragma once

#include "backends/cuda/hopper/kernels/activations.cuh"

namespace ingot::gpu::hopper {

inline constexpr int kPageTokens = 64;
enum Kind { kKeys, kValues, kQueries };

// A page holds for each key head its keys and then its values, as slabs of swizzled rows.
template <int kHead>
__device__ __half* page_of(const Attention& p, const Sequence& sequence, int position, int kv_head) {
  const uint32_t page = p.batch[sequence.table + (position / kPageTokens)], buffer = page / p.buffer_pages;
  const int64_t head = (int64_t{page - (buffer * p.buffer_pages)} * p.kv_heads) + kv_head;
  return static_cast<__half*>(p.page_buffers[buffer]) + (head * 2 * kPageTokens * kHead);
}

template <int kHead>
__device__ __half* slab_of(__half* page, int kind, int slab) {
  return page + ((kind * (kHead / kSlab) + slab) * kPageTokens * kSlab);
}

// The last key that a sequence's token sees, or -1.
__device__ inline int last_key_of(const Attention& p, const Sequence& sequence, int token) {
  return sequence.position + (p.causal ? token : (p.k.first != nullptr ? sequence.rows : 0) - 1);
}

__device__ inline float capped(const Attention& p, float score) {
  constexpr float kTwiceLog2E = 2.88539008F;
  return p.soft_cap - __fdividef(2 * p.soft_cap, fast_exp2(score * __fdividef(kTwiceLog2E, p.soft_cap)) + 1);
}

// One head of a new row, with its norm, its turn and a query's scale. Lane i has the features i, i + 32 and
// so on.
template <int kHead>
struct Head {
  static constexpr int kCount = kHead / kWarp;
  __half features[kCount];

  __device__ Head(const Attention& p, int row, int kind, int head) {
    const Heads& heads = kind == kQueries ? p.q : kind == kKeys ? p.k : p.v;
    const float* raw = heads.first + (int64_t{row} * heads.pitch) + (head * kHead);
    const float* turn = p.rotary + (int64_t{row} * 2 * p.turned);
    const int turned = kind == kValues ? 0 : p.turned;
    float values[kCount], square = 0;
    UNROLLED(i, kCount) {
      const int feature = (i * kWarp) + lane_index();
      const bool turns = feature < 2 * turned, leads = feature < turned;
      const int other = leads   ? feature + turned
                        : turns ? feature - turned
                                : feature,
                pair = min(feature, other);
      float own = __ldcg(raw + feature), partner = __ldcg(raw + other);
      const float cosine = turns ? __ldcg(turn + pair) : 1, sine = turns ? __ldcg(turn + turned + pair) : 0;
      const float own_gain = heads.gain != nullptr ? __ldcg(heads.gain + feature) : 1;
      const float partner_gain = heads.gain != nullptr ? __ldcg(heads.gain + other) : 1;
      square += own * own;
      values[i] = (own * own_gain * cosine) + (partner * partner_gain * (leads ? -sine : sine));
    }
    float factor = kind == kQueries ? p.scale : 1;
    if (heads.gain != nullptr) factor *= rsqrtf((lane_sum(square) / kHead) + p.epsilon);
    UNROLLED(i, kCount) features[i] = values[i] * factor;
  }

  __device__ void store(__half* row) const {
    UNROLLED(i, kCount) row[(i * kWarp) + lane_index()] = features[i];
  }

  __device__ void append(__half* page, int position, int kind) const {
    UNROLLED(i, kCount) {
      const int feature = (i * kWarp) + lane_index(), row = position % kPageTokens;
      slab_of<kHead>(page, kind, feature / kSlab)[(row * kSlab) + swizzled(row, feature)] = features[i];
    }
  }
};

// Stores the new keys and values, and readies the queries. The grid is rows x key heads, and a warp takes one
// head at a time.
template <int kHead>
__device__ void append(const Attention& p) {
  release_later_kernels();
  const int row = p.first_row + blockIdx.x, kv_head = blockIdx.y, group = p.heads / p.kv_heads;
  const Sequence sequence = p.sequences[p.batch[row]];
  const int position = sequence.position + row - sequence.first_row;
  const bool appends = p.k.first != nullptr;
  __half* page = appends ? page_of<kHead>(p, sequence, position, kv_head) : nullptr;
  await_earlier_kernels();
  for (int i = threadIdx.x / kWarp; i < group + (appends ? 2 : 0); i += blockDim.x / kWarp) {
    const int kind = i < group ? kQueries : i - group, head = i < group ? (kv_head * group) + i : kv_head;
    const Head<kHead> loaded(p, row, kind, head);
    if (kind == kQueries) {
      loaded.store(static_cast<__half*>(p.queries) + ((int64_t{row} * p.heads + head) * kHead));
    } else {
      loaded.append(page, position, kind);
    }
  }
}

// Sums of values that were weighted relative to different largest scores.
struct Weighted {
  float2 sum = {};
  float largest = kLowest;
  float mass = 0;

  __device__ void add(float2 more, float its_largest, float its_mass) {
    const float raised = fmaxf(largest, its_largest);
    const float decay = fast_exp2(largest - raised), weight = fast_exp2(its_largest - raised);
    sum = {(sum.x * decay) + (more.x * weight), (sum.y * decay) + (more.y * weight)};
    mass = (mass * decay) + (its_mass * weight);
    largest = raised;
  }

  // What turns the sums into a head's result.
  __device__ float factor(const Attention& p, int head) const {
    constexpr float kLog2E = 1.44269504F;
    const float sink = p.sinks != nullptr ? fast_exp2((__ldcg(p.sinks + head) * kLog2E) - largest) : 0;
    return mass == 0 ? 0 : 1 / (mass + sink);
  }

  __device__ void store(const Attention& p, int row, int head, int column) const {
    const float times = factor(p, head);
    store_pair(p.y, row, column, {sum.x * times, sum.y * times});
  }
};

// What one split gives one query: its sums, and then its largest score and its mass.
template <int kHead>
__device__ float2* part_of(const Attention& p, int row, int head, int split) {
  const int64_t query = (int64_t{row - p.first_row} * p.heads) + head;
  return reinterpret_cast<float2*>(p.parts) + ((query * p.splits + split) * (kHead / 2 + 1));
}

// Joins the splits. The grid is rows x heads, and a thread takes two features.
template <int kHead>
__device__ void merge_splits(const Attention& p) {
  constexpr int kAtOnce = 16;
  release_later_kernels();
  await_earlier_kernels();
  const int row = p.first_row + blockIdx.x, head = blockIdx.y;
  Weighted all;
  for (int first = 0; first < p.splits; first += kAtOnce) {
    float2 sums[kAtOnce], measures[kAtOnce];
    UNROLLED(i, kAtOnce) {
      const float2* part = part_of<kHead>(p, row, head, min(first + i, p.splits - 1));
      sums[i] = __ldcg(part + threadIdx.x);
      measures[i] = __ldcg(part + (kHead / 2));
    }
    UNROLLED(i, kAtOnce) all.add(sums[i], first + i < p.splits ? measures[i].x : -INFINITY, measures[i].y);
  }
  all.store(p, row, head, (head * kHead) + (2 * threadIdx.x));
}

}  // namespace ingot::gpu::hopper
