// Attention for one new token of each sequence, which also stores that token's key and value.
//
// A block takes one key head, and each warp streams chunks of its keys and values through a ring of its own,
// starting while earlier kernels are still at work. Keys are the rows of the products, and the up to 8 query
// heads that share them the columns.
#pragma once

#include "backends/cuda/kernels/ampere.cuh"
#include "backends/cuda/kernels/pages.cuh"

namespace ingot::cuda {

inline constexpr int kChunkKeys = 16;
inline constexpr int kMostSharingHeads = 8;

template <int kHead_, int kWarps_, int kDepth_>
struct DecodeTiling {
  static constexpr int kHead = kHead_, kWarps = kWarps_, kDepth = kDepth_;
  static constexpr int kThreads = kWarps * kWarp;

  using Chunk = __half[2][kHead / kSlab][kChunkKeys * kSlab];  // keys, and values
  struct Result {
    float sums[kMostSharingHeads][kHead + 4];  // the padding spreads heads over the banks
    float2 measures[kMostSharingHeads];
  };
  struct Shared {
    union {
      Chunk ring[kDepth];
      Result result;
    } warps[kWarps];
    __half queries[kMostSharingHeads][kHead + 8];
    __half newest[2][kHead];
  };
};

// The grid is key heads x splits, then sequences.
template <typename T>
class DecodeBlock {
 public:
  __device__ DecodeBlock(const Attention& attention, typename T::Shared& shared)
      : p_(attention),
        shared_(shared),
        sequence_(p_.sequences[blockIdx.y]),
        warp_(warp_index()),
        group_(p_.heads / p_.kv_heads),
        kv_head_(blockIdx.x % p_.kv_heads),
        split_(blockIdx.x / p_.kv_heads) {
    const int first = max(0, sequence_.position + 1 - p_.window) / kChunkKeys,
              count = last_chunk() + 1 - first;
    first_chunk_ = first + (split_ * count / p_.splits) + warp_;
    end_chunk_ = first + ((split_ + 1) * count / p_.splits);
  }

  __device__ void run() {
    const int newest_page = p_.tables[sequence_.table + (sequence_.position / kPageTokens)];
    UNROLLED(turn, T::kDepth) fetch(turn);
    await_earlier_kernels();
    release_later_kernels();
    load_heads(newest_page);
    for (int turn = 0; chunk_at(turn) < end_chunk_; ++turn) {
      await_copies<T::kDepth - 1>();
      attend(chunk_at(turn), shared_.warps[warp_].ring[turn % T::kDepth]);
      __syncwarp();
      fetch(turn + T::kDepth);
    }
    share_result();
    __syncthreads();
    for (int i = threadIdx.x; i < group_ * T::kHead / 2; i += T::kThreads)
      store(i / (T::kHead / 2), i % (T::kHead / 2));
  }

 private:
  static constexpr int kSteps = T::kHead / 16;

  __device__ int last_chunk() const { return sequence_.position / kChunkKeys; }
  __device__ int chunk_at(int turn) const { return first_chunk_ + (turn * T::kWarps); }

  // Positions that hold nothing yet become zeros: they get no weight, but 0 x NaN would be NaN.
  __device__ void fetch(int turn) {
    constexpr int kPageChunks = kPageTokens / kChunkKeys;
    if (turn % kWarp == 0 && chunk_at(turn + lane_index()) < end_chunk_)
      page_ahead_ = p_.tables[sequence_.table + (chunk_at(turn + lane_index()) / kPageChunks)];
    if (const int chunk = chunk_at(turn); chunk < end_chunk_) {
      const int page = __shfl_sync(~0U, page_ahead_, turn % kWarp);
      typename T::Chunk& to = shared_.warps[warp_].ring[turn % T::kDepth];
      UNROLLED(kind, 2) UNROLLED(slab, T::kHead / kSlab) UNROLLED(i, 4) {
        const int at = ((i * kWarp) + lane_index()) * 8;
        const __half* from =
            p_.slab_of<T::kHead>(page, kv_head_, kind, slab) + (chunk % kPageChunks * kChunkKeys * kSlab);
        start_copy(&to[kind][slab][at], from + at, (chunk * kChunkKeys) + (at / kSlab) < sequence_.position);
      }
    }
    end_copy_group();
  }

  __device__ void load_heads(int newest_page) {
    for (int i = warp_; i < group_ + 2; i += T::kWarps) {
      const int kind = i - group_;
      const int head = kind < 0 ? (kv_head_ * group_) + i : p_.heads + (kind * p_.kv_heads) + kv_head_;
      const Head<T::kHead> loaded(p_, sequence_.first_row, head);
      loaded.store(kind < 0 ? shared_.queries[i] : shared_.newest[kind]);
      if (kind >= 0 && split_ == 0) loaded.append(p_, newest_page, sequence_.position, kv_head_, kind);
    }
    __syncthreads();
    const auto* pairs =
        reinterpret_cast<const uint32_t*>(shared_.queries[min(lane_index() / 4, group_ - 1)]) +
        (lane_index() % 4);
    UNROLLED(step, kSteps) queries_[step] = {pairs[8 * step], pairs[(8 * step) + 4]};
  }

  __device__ static __half* place_of(typename T::Chunk& chunk, int kind, int key, int feature) {
    return &chunk[kind][feature / kSlab][(key * kSlab) + swizzled(key, feature)];
  }

  __device__ void attend(int index, typename T::Chunk& chunk) {
    if (index == last_chunk()) {
      const int kind = lane_index() / 16, feature = lane_index() % 16 * 8;
      if (feature < T::kHead) {
        *reinterpret_cast<uint4*>(place_of(chunk, kind, sequence_.position % kChunkKeys, feature)) =
            *reinterpret_cast<const uint4*>(&shared_.newest[kind][feature]);
      }
      __syncwarp();
    }
    float4 halves[2] = {};  // two chains of products are shorter than one
    UNROLLED(step, kSteps) {
      Fragment keys;
      load_fragment<false>(keys,
                           place_of(chunk, 0, lane_index() % 16, (16 * step) + (lane_index() / 16 * 8)));
      halves[step % 2] = multiply_add<__half>(keys, queries_[step], halves[step % 2]);
    }
    float weights[4], decay[2];
    UNROLLED(i, 4) {
      const uint32_t behind = sequence_.position - ((index * kChunkKeys) + (lane_index() / 4) + (i / 2 * 8));
      weights[i] = behind < p_.window ? ((&halves[0].x)[i] + (&halves[1].x)[i]) * p_.scale : -INFINITY;
    }
    UNROLLED(head, 2) {
      const float largest = fmaxf(largest_[head], lane_max<2, 5>(fmaxf(weights[head], weights[head + 2])));
      decay[head] = fast_exp2(largest_[head] - largest);
      largest_[head] = largest;
      UNROLLED(i, 2) weights[head + (2 * i)] = fast_exp2(weights[head + (2 * i)] - largest);
      mass_[head] = (mass_[head] * decay[head]) + weights[head] + weights[head + 2];
    }
    const uint2 right = {transposed(pack_f16(weights[0], weights[1])),
                         transposed(pack_f16(weights[2], weights[3]))};
    UNROLLED(step, kSteps) {
      Fragment values;
      load_fragment<true>(values, place_of(chunk, 1, (lane_index() / 16 * 8) + (lane_index() % 8),
                                           (16 * step) + (lane_index() & 8)));
      const float4 old = sums_[step];
      sums_[step] = multiply_add<__half>(
          values, right, {old.x * decay[0], old.y * decay[1], old.z * decay[0], old.w * decay[1]});
    }
  }

  __device__ void share_result() {
    typename T::Result& result = shared_.warps[warp_].result;
    UNROLLED(i, 2) {
      const int head = (lane_index() % 4 * 2) + i;
      const float mass = lane_sum<2, 5>(mass_[i]);
      if (lane_index() < 4) result.measures[head] = {largest_[i], mass};
      UNROLLED(step, kSteps) UNROLLED(half, 2) {
        result.sums[head][(16 * step) + (8 * half) + (lane_index() / 4)] = (&sums_[step].x)[(2 * half) + i];
      }
    }
  }

  __device__ void store(int head, int pair) const {
    Weighted all;
    UNROLLED(warp, T::kWarps) {
      const typename T::Result& result = shared_.warps[warp].result;
      all.add(reinterpret_cast<const float2*>(result.sums[head])[pair], result.measures[head].x,
              result.measures[head].y);
    }
    head += kv_head_ * group_;
    if (p_.splits == 1) {
      p_.y.store_pair(sequence_.first_row, (head * T::kHead) + (2 * pair), all.sum.x / all.mass,
                      all.sum.y / all.mass);
      return;
    }
    float2* part = p_.part_of<T::kHead>((sequence_.first_row * p_.heads) + head, split_);
    part[pair] = all.sum;
    if (pair == 0) part[T::kHead / 2] = {all.largest, all.mass};
  }

  const Attention& p_;
  typename T::Shared& shared_;
  const Sequence sequence_;
  const int warp_, group_, kv_head_, split_;
  int first_chunk_, end_chunk_;  // of this warp, and of this split
  int page_ahead_ = 0;           // each lane has that of one of the next 32 turns

  uint2 queries_[kSteps];
  float4 sums_[kSteps] = {};
  float largest_[2] = {kLowest, kLowest};
  float mass_[2] = {};
};

template <typename T>
__global__ __launch_bounds__(T::kThreads,
                             512 / T::kThreads) void decode_attention(const __grid_constant__ Attention p) {
  extern __shared__ __align__(1024) uint8_t memory[];
  DecodeBlock<T>(p, *reinterpret_cast<typename T::Shared*>(memory)).run();
}

}  // namespace ingot::cuda
