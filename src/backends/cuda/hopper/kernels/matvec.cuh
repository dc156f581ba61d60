// Up to 8 tokens times a weight matrix, which is a matter of bandwidth and of the wait between two
// kernels.
//
// A block takes whole strips, so no sums pass between blocks, and its multiplying warps share the columns.
// One warp copies weights, and fills the ring while the kernel before is still at work. Another copies
// inputs, and the last ones add up, so that those which multiply do nothing else.
#pragma once

#include "backends/cuda/hopper/kernels/asynchronous.cuh"
#include "backends/cuda/hopper/kernels/epilogue.cuh"
#include "backends/cuda/hopper/kernels/matvec_sums.cuh"

namespace ingot::gpu::hopper {

// A block takes kStrips strips in each round. In each stage, kWarps warps take kWarpSlabs slabs each.
template <typename Tile_, bool kTakesLanes_, ProductShape kShape>
struct MatvecTiling {
  using Tile = Tile_;
  static constexpr bool kTakesLanes = kTakesLanes_;
  static constexpr int kTokens = kShape.tokens, kStrips = kShape.strips, kStageSlabs = kShape.stage_slabs;
  static constexpr int kWarps = 8, kWarpSlabs = kStageSlabs / kWarps;
  static constexpr int kPairs = kStrips * kTokens * 8;  // of features, for one token each
  static constexpr int kFinishers = (kPairs + kWarp - 1) / kWarp;
  static constexpr int kThreads = (kWarps + 2 + kFinishers) * kWarp;

  // Of rows of float32, padded to spread over the banks.
  static constexpr int kPitch = (kStageSlabs * Tile::kColumns) + 8;

  struct Stage {
    Tile weights[kStrips][kStageSlabs];
    uint4 x[kTokens * (kTakesLanes ? kStageSlabs * kSlabBytes : 4 * kPitch) / sizeof(uint4)];
  };
  using Sums = float2[2][kWarps][kPairs];
  static constexpr int kStages =
      (kUnitSharedBytes / kShape.unit_blocks - kSystemSharedBytes - 512 - sizeof(Sums)) / sizeof(Stage);
  struct Shared {
    Stage stages[kStages];
    Sums sums;
    Ring<kStages> ring;
    Ring<2> rounds;
  };
};

template <typename T>
class MatvecBlock {
 public:
  __device__ MatvecBlock(const Product& product, typename T::Shared& shared) : p_(product), shared_(shared) {}

  __device__ void copy_weights() {
    const int lane = lane_index();
    for_each_stage([&](int strip, int slab, int slabs, typename T::Stage& stage) {
      const uint32_t bytes = slabs * sizeof(typename T::Tile);
      if (lane == 0) shared_.ring.expect(cursor_, T::kStrips * bytes);
      __syncwarp();
      if (lane < T::kStrips)
        shared_.ring.stream(cursor_, stage.weights[lane],
                            tile_at<typename T::Tile>(p_.weights, 0, strip + lane, slab), bytes);
    });
  }

  __device__ void copy_inputs() {
    if (lane_index() != 0) return;
    for_each_stage([&](int /*strip*/, int slab, int slabs, typename T::Stage& stage) {
      const uint32_t bytes = slabs * T::Tile::kColumns * (T::kTakesLanes ? 2 : 4);  // of one token
      shared_.ring.expect(cursor_, p_.tokens * bytes);
      if constexpr (T::kTakesLanes) {
        shared_.ring.copy(cursor_, stage.x, in_lanes(p_.x, 0, slab * kSlab), p_.tokens * bytes);
      } else {
        for (int token = 0; token < p_.tokens; ++token)
          shared_.ring.copy(cursor_, stage.x + (token * T::kPitch / 4),
                            row_of(p_.x, token) + (slab * T::Tile::kColumns), bytes);
      }
    });
  }

  __device__ void multiply(int warp) {
    using Sums = std::conditional_t<T::kTakesLanes, MaskedSums<typename T::Tile, T::kTokens, T::kStrips>,
                                    DecodedSums<typename T::Tile, T::kStrips, T::kPitch>>;
    const int lane = lane_index(), tokens = T::kTokens == 1 ? 1 : p_.tokens, slabs = p_.weights.slabs;
    Cursor<2> round;
    for (int strip = first_strip(); strip < p_.weights.strips; strip += strip_stride(), round.advance()) {
      Sums sums;
      for (int left = slabs; left > 0; left -= T::kStageSlabs, cursor_.advance()) {
        shared_.ring.await_full(cursor_);
        const typename T::Stage& stage = shared_.stages[cursor_.stage];
        UNROLLED(turn, T::kWarpSlabs / Sums::kSlabs) {
          const int slab = (warp * T::kWarpSlabs) + (turn * Sums::kSlabs);
          if (slab < left) sums.add(stage.weights, slab, {stage.x, tokens, left});
        }
        __syncwarp();
        shared_.ring.release(cursor_.stage);
      }
      shared_.rounds.await_empty(round);
      UNROLLED(n, T::kStrips) UNROLLED(i, std::min(T::kTokens, 2)) {
        const int token = (lane % 4 * 2) + i;
        const float2 pair = sums.result(n, i);
        if (token < T::kTokens)
          shared_.sums[round.stage][warp][(((n * T::kTokens) + token) * 8) + (lane / 4)] = pair;
      }
      __syncwarp();
      if (lane == 0) shared_.rounds.fill(round);
    }
  }

  // A thread ends one pair of features for one token, and loads what that needs before the sums are there.
  __device__ void finish(int pair) {
    const int token = pair / 8 % T::kTokens;
    const float factor = factor_of(min(token, p_.tokens - 1));
    Cursor<2> round;
    for (int first = first_strip(); first < p_.weights.strips; first += strip_stride(), round.advance()) {
      const int strip = first + (pair / 8 / T::kTokens), feature = (strip * kStripRows) + (pair % 8 * 2);
      const bool is_wanted = pair < T::kPairs && token < p_.tokens && strip < p_.weights.strips;
      const float2 factors = is_wanted ? factors_at(p_.weights, 0, feature) : float2{};
      const PairEnding ending(p_, 0, token, feature, is_wanted);
      shared_.rounds.await_full(round);
      float2 y = {};
      UNROLLED(warp, T::kWarps) {
        const float2 part = shared_.sums[round.stage][warp][pair % T::kPairs];
        y.x += part.x, y.y += part.y;
      }
      ending.finish({y.x * factors.x * factor, y.y * factors.y * factor});
      __syncwarp();
      shared_.rounds.release(round.stage);
    }
  }

 private:
  __device__ static int first_strip() { return blockIdx.x * T::kStrips; }
  __device__ static int strip_stride() { return gridDim.x * T::kStrips; }

  __device__ void for_each_stage(auto fill) {
    for (int strip = first_strip(); strip < p_.weights.strips; strip += strip_stride()) {
      for (int slab = 0; slab < p_.weights.slabs; slab += T::kStageSlabs, cursor_.advance()) {
        shared_.ring.await_empty(cursor_);
        fill(strip, slab, min(T::kStageSlabs, p_.weights.slabs - slab), shared_.stages[cursor_.stage]);
      }
    }
  }

  // The 8 lanes of one token and strip work it out together.
  __device__ float factor_of(int token) const {
    if (p_.x.squares == nullptr) return 1;
    constexpr int kAtOnce = 8;
    const int quads = p_.x.columns / kStripRows / 4;
    const auto* parts = reinterpret_cast<const float4*>(p_.x.squares) + (token * quads);
    float square = 0;
    for (int first = threadIdx.x % 8; first < quads; first += 8 * kAtOnce) {
      float4 loaded[kAtOnce];
      UNROLLED(i, kAtOnce)
      loaded[i] = first + (8 * i) < quads ? __ldcg(parts + first + (8 * i)) : float4{};
      for (const float4& part : loaded) square += part.x + part.y + part.z + part.w;
    }
    return rsqrtf((lane_sum<0, 3>(square) / static_cast<float>(p_.x.columns)) + p_.norm.epsilon);
  }

  const Product& p_;
  typename T::Shared& shared_;
  Cursor<T::kStages> cursor_;
};

template <typename T>
__device__ void matvec(const Product& p) {
  auto& shared = shared_memory<typename T::Shared>();
  if (threadIdx.x == 0) {
    shared.ring.init(/*producers=*/2, /*consumers=*/T::kWarps);
    shared.rounds.init(/*producers=*/T::kWarps, /*consumers=*/T::kFinishers);
  }
  __syncthreads();
  MatvecBlock<T> block(p, shared);
  const int warp = warp_index();
  if (warp == T::kWarps) return block.copy_weights();
  await_earlier_kernels();
  release_later_kernels();  // any sooner, and its blocks would crowd the units that happen to be free
  if (warp < T::kWarps) return block.multiply(warp);
  if (warp == T::kWarps + 1) return block.copy_inputs();
  block.finish(threadIdx.x - ((T::kWarps + 2) * kWarp));
}

}  // namespace ingot::gpu::hopper
