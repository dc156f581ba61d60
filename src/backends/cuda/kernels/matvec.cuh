// Up to 8 tokens times a weight matrix, which is a matter of bandwidth and of the wait between two kernels.
//
// A block takes whole strips, so no sums pass between blocks, and its multiplying warps share the columns.
// One warp copies weights, and fills the ring while the kernel before is still at work. Another copies
// inputs, and the last ones add up, so that those which multiply do nothing else.
#pragma once

#include "backends/cuda/kernels/hopper.cuh"
#include "backends/cuda/kernels/matvec_sums.cuh"
#include "backends/cuda/kernels/product.cuh"

namespace ingot::cuda {

// A block takes kStrips strips in each round. In each stage, kWarps warps take kWarpSlabs slabs each.
template <typename Tile_, int kTokens_, int kWarps_, int kStrips_, int kWarpSlabs_>
struct MatvecTiling {
  using Tile = Tile_;
  static constexpr int kTokens = kTokens_, kWarps = kWarps_, kStrips = kStrips_, kWarpSlabs = kWarpSlabs_;
  static constexpr int kStageSlabs = kWarps * kWarpSlabs;
  static constexpr int kPairs = kStrips * kTokens * 8;  // of features, for one token each
  static constexpr int kFinishers = (kPairs + kWarp - 1) / kWarp;
  static constexpr int kThreads = (kWarps + 2 + kFinishers) * kWarp;

  struct Stage {
    Tile weights[kStrips][kStageSlabs];
    uint4 x[kStageSlabs * kTokens * kSlabBytes / sizeof(uint4)];
  };
  using Sums = float2[2][kWarps][kPairs];
  // Half of a unit stays free for the next kernel. The system keeps 1 KiB for each block.
  static constexpr int kStages = ((113 << 10) - 512 - sizeof(Sums)) / sizeof(Stage);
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
        shared_.ring.stream(cursor_, stage.weights[lane], p_.tile<typename T::Tile>(strip + lane, slab),
                            bytes);
    });
  }

  __device__ void copy_inputs() {
    if (lane_index() != 0) return;
    for_each_stage([&](int /*strip*/, int slab, int slabs, typename T::Stage& stage) {
      shared_.ring.expect(cursor_, slabs * p_.tokens * kSlabBytes);
      shared_.ring.copy(cursor_, stage.x, p_.x.row(slab, 0), slabs * p_.tokens * kSlabBytes);
    });
  }

  __device__ void multiply(int warp) {
    using Sums = StripSums<typename T::Tile, T::kTokens, T::kStrips>;
    const int lane = lane_index(), tokens = T::kTokens == 1 ? 1 : p_.tokens, slabs = p_.slabs;
    Cursor<2> round;
    for (int strip = first_strip(); strip < p_.strips; strip += strip_stride(), round.advance()) {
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
    for (int first = first_strip(); first < p_.strips; first += strip_stride(), round.advance()) {
      const int strip = first + (pair / 8 / T::kTokens), feature = (strip * kStripRows) + (pair % 8 * 2);
      const bool is_wanted = pair < T::kPairs && token < p_.tokens && strip < p_.strips;
      const auto load = [&](const float* rows, int row) {
        const bool exists = rows != nullptr && is_wanted && feature < p_.features;
        return exists ? __ldcg(reinterpret_cast<const float2*>(rows + (row * p_.features) + feature))
                      : float2{};
      };
      const float2 bias = load(p_.bias, 0), residual = load(p_.residual, token), gain = load(p_.next_gain, 0);
      shared_.rounds.await_full(round);
      float2 y = {};
      UNROLLED(warp, T::kWarps) {
        const float2 part = shared_.sums[round.stage][warp][pair % T::kPairs];
        y.x += part.x, y.y += part.y;
      }
      y = {(y.x * factor) + bias.x + residual.x, (y.y * factor) + bias.y + residual.y};
      const float square = lane_sum<0, 3>((y.x * y.x) + (y.y * y.y));
      if (is_wanted) store(token, feature, y, gain, square);
      __syncwarp();
      shared_.rounds.release(round.stage);
    }
  }

 private:
  __device__ static int first_strip() { return blockIdx.x * T::kStrips; }
  __device__ static int strip_stride() { return gridDim.x * T::kStrips; }

  __device__ void for_each_stage(auto fill) {
    for (int strip = first_strip(); strip < p_.strips; strip += strip_stride()) {
      for (int slab = 0; slab < p_.slabs; slab += T::kStageSlabs, cursor_.advance()) {
        shared_.ring.await_empty(cursor_);
        fill(strip, slab, min(T::kStageSlabs, p_.slabs - slab), shared_.stages[cursor_.stage]);
      }
    }
  }

  // The 8 lanes of one token and strip work it out together.
  __device__ float factor_of(int token) const {
    if (p_.squares == nullptr) return 1;
    constexpr int kAtOnce = 8;
    const auto* parts = reinterpret_cast<const float4*>(p_.squares + (token * p_.square_parts));
    float square = 0;
    for (int first = threadIdx.x % 8; first < p_.square_parts / 4; first += 8 * kAtOnce) {
      float4 loaded[kAtOnce];
      UNROLLED(i, kAtOnce)
      loaded[i] = first + (8 * i) < p_.square_parts / 4 ? __ldcg(parts + first + (8 * i)) : float4{};
      for (const float4& part : loaded) square += part.x + part.y + part.z + part.w;
    }
    return rsqrtf((lane_sum<0, 3>(square) / static_cast<float>(p_.columns)) + p_.epsilon);
  }

  __device__ void store(int token, int feature, float2 y, float2 gain, float square) const {
    if (p_.y == nullptr) {
      p_.next.store(token, feature / 2, gated_silu(y.x, y.y));
      return;
    }
    if (feature < p_.features) *reinterpret_cast<float2*>(p_.y + (token * p_.features) + feature) = y;
    if (p_.next_gain == nullptr) return;
    if (feature / kSlab * kSlab < p_.features) p_.next.store_pair(token, feature, y.x * gain.x, y.y * gain.y);
    if (feature % kStripRows == 0) p_.next_squares[(token * p_.strips) + (feature / kStripRows)] = square;
  }

  const Product& p_;
  typename T::Shared& shared_;
  Cursor<T::kStages> cursor_;
};

template <typename T>
__global__ __launch_bounds__(T::kThreads, 2) void matvec(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<typename T::Shared*>(memory);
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

}  // namespace ingot::cuda
