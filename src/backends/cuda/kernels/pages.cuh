// What the attention kernels share: the batch, the pages of keys and values, and how a new token enters them.
#pragma once

#include "backends/cuda/kernels/tiles.cuh"

namespace ingot::cuda {

inline constexpr int kPageTokens = 64;
inline constexpr int kMostSplits = 32;

struct Sequence {
  int first_row;
  int rows;
  int position;  // of the first row
  int table;     // where its pages start in `tables`
};

struct Attention {
  const float* qkv = nullptr;     // for each row: the heads of the queries, then the keys', then the values'
  const float* rotary = nullptr;  // for each row: half a head of cosines, then as many sines
  __half* queries = nullptr;      // [rows, heads, head size], from append() to attention()
  __half* pages = nullptr;
  const Sequence* sequences = nullptr;
  const int* tables = nullptr;
  int heads = 0;
  int kv_heads = 0;
  int window = 0;   // the keys that a query sees, its own among them
  float scale = 0;  // times log2(e)
  int splits = 1;
  float2* parts = nullptr;  // if there are splits
  Activations y;

  // A page holds for each key head its keys (kind 0) and then its values, as slabs of swizzled rows.
  template <int kHead>
  __device__ __half* slab_of(int64_t page, int kv_head, int kind, int slab) const {
    return pages +
           ((((page * kv_heads + kv_head) * 2 + kind) * (kHead / kSlab) + slab) * kPageTokens * kSlab);
  }

  // What one split gives one query: its sums, and then its largest scaled score and its mass.
  template <int kHead>
  __device__ float2* part_of(int64_t query, int split) const {
    return parts + ((query * splits + split) * (kHead / 2 + 1));
  }
};

// One head of a row of `qkv`, turned unless it is a value, and spread over a warp: lane i has the features
// i, i + 32 and so on.
template <int kHead>
struct Head {
  static constexpr int kCount = kHead / kWarp;
  __half features[kCount];

  __device__ Head(const Attention& p, int row, int head) {
    const int lane = lane_index();
    const float* raw = p.qkv + ((int64_t{row} * (p.heads + 2 * p.kv_heads) + head) * kHead) + lane;
    const float* turn = p.rotary + (int64_t{row} * kHead) + lane;
    const bool turns = head < p.heads + p.kv_heads;
    UNROLLED(i, kCount / 2) {
      const int low = i * kWarp, high = low + (kHead / 2);
      const float x = __ldcg(raw + low), y = __ldcg(raw + high);
      const float cosine = turns ? __ldcg(turn + low) : 1, sine = turns ? __ldcg(turn + high) : 0;
      features[i] = (x * cosine) - (y * sine);
      features[i + (kCount / 2)] = (y * cosine) + (x * sine);
    }
  }

  __device__ void store(__half* row) const {
    UNROLLED(i, kCount) row[(i * kWarp) + lane_index()] = features[i];
  }

  __device__ void append(const Attention& p, int page, int position, int kv_head, int kind) const {
    UNROLLED(i, kCount) {
      const int feature = (i * kWarp) + lane_index(), row = position % kPageTokens;
      p.slab_of<kHead>(page, kv_head, kind, feature / kSlab)[(row * kSlab) + swizzled(row, feature)] =
          features[i];
    }
  }
};

inline constexpr int kAppendThreads = 256;

// Stores the new keys and values, and readies the queries. The grid is the longest run x sequences.
template <int kHead>
__global__ __launch_bounds__(kAppendThreads) void append(const __grid_constant__ Attention p) {
  constexpr int kWarps = kAppendThreads / kWarp, kAtOnce = 3;
  release_later_kernels();
  const Sequence sequence = p.sequences[blockIdx.y];
  const int row = sequence.first_row + blockIdx.x, position = sequence.position + blockIdx.x;
  const int page = blockIdx.x < sequence.rows ? p.tables[sequence.table + (position / kPageTokens)] : -1;
  await_earlier_kernels();
  const int count = page < 0 ? 0 : p.heads + (2 * p.kv_heads);
  for (int first = threadIdx.x / kWarp * kAtOnce; first < count; first += kWarps * kAtOnce) {
    const auto load = [&](int i) { return Head<kHead>(p, row, min(first + i, count - 1)); };
    const Head<kHead> loaded[kAtOnce] = {load(0), load(1), load(2)};
    UNROLLED(i, kAtOnce) {
      const int head = first + i, other = head - p.heads;
      if (head < p.heads) {
        loaded[i].store(p.queries + ((int64_t{row} * p.heads + head) * kHead));
      } else if (head < count) {
        loaded[i].append(p, page, position, other % p.kv_heads, other / p.kv_heads);
      }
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
};

// Joins the splits. The grid is heads x rows, and a thread takes two features.
template <int kHead>
__global__ void merge_splits(const __grid_constant__ Attention p) {
  constexpr int kAtOnce = 16;
  release_later_kernels();
  await_earlier_kernels();
  Weighted all;
  for (int first = 0; first < p.splits; first += kAtOnce) {
    float2 sums[kAtOnce], measures[kAtOnce];
    UNROLLED(i, kAtOnce) {
      const float2* part =
          p.part_of<kHead>((blockIdx.y * p.heads) + blockIdx.x, min(first + i, p.splits - 1));
      sums[i] = __ldcg(part + threadIdx.x);
      measures[i] = __ldcg(part + (kHead / 2));
    }
    UNROLLED(i, kAtOnce) all.add(sums[i], first + i < p.splits ? measures[i].x : -INFINITY, measures[i].y);
  }
  p.y.store_pair(blockIdx.y, (blockIdx.x * kHead) + (2 * threadIdx.x), all.sum.x / all.mass,
                 all.sum.y / all.mass);
}

}  // namespace ingot::cuda
