// Tokens times a weight matrix on Hopper's matrix units. Only the left operand may come from registers, where
// weights are decoded, so the product is transposed: features are its rows and tokens its columns. That also
// lets a tile be as narrow as 16 tokens.
//
// One warp copies weights, without waiting for earlier kernels, and another activations.
#pragma once

#include "backends/cuda/kernels/hopper.cuh"
#include "backends/cuda/kernels/product.cuh"

namespace ingot::cuda {

// kTeams warpgroups multiply, each warp one strip by kTokens tokens. A stage holds kStageSlabs slabs.
template <typename Tile_, int kTokens_, int kTeams_, int kStageSlabs_, int kUnitBlocks_>
struct MatmulTiling {
  using Tile = Tile_;
  static constexpr int kTokens = kTokens_, kTeams = kTeams_;
  static constexpr int kStageSlabs = kStageSlabs_, kUnitBlocks = kUnitBlocks_;
  static constexpr int kStrips = 4 * kTeams;
  static constexpr int kSums = kTokens / 2;
  // Registers can be handed over only by a whole warpgroup.
  static constexpr bool kHandsOver = kSums > 96;
  static constexpr int kThreads = (kTeams * kWarpgroup) + (kHandsOver ? kWarpgroup : 2 * kWarp);

  struct Stage {
    alignas(1024) uint8_t x[kStageSlabs][kTokens * kSlabBytes];
    Tile weights[kStrips][kStageSlabs];
  };
  // The system keeps 1 KiB for each block, and the barriers take another.
  static constexpr int kStages = std::min<int>(16, ((228 << 10) / kUnitBlocks - 2048) / sizeof(Stage));
  struct Shared {
    Stage stages[kStages];
    Ring<kStages> ring;
  };
};

template <typename T>
class MatmulBlock {
 public:
  __device__ MatmulBlock(const Product& product, typename T::Shared& shared) : p_(product), shared_(shared) {}

  __device__ void copy_weights() {
    const int lane = lane_index();
    for_each_stage([&](const Corner& corner, int slab, typename T::Stage& stage) {
      if (lane == 0) shared_.ring.expect(cursor_, sizeof stage.weights);
      __syncwarp();
      if (lane >= T::kStrips) return;
      const auto* from = p_.tile<typename T::Tile>(corner.strip + lane, slab);
      if (p_.tokens <= T::kTokens)
        return shared_.ring.stream(cursor_, stage.weights[lane], from, sizeof stage.weights[0]);
      shared_.ring.copy(cursor_, stage.weights[lane], from, sizeof stage.weights[0]);
    });
  }

  // Columns of a tile that hang over the last token hold whatever was there, and are not stored.
  __device__ void copy_activations() {
    const int lane = lane_index();
    await_earlier_kernels();
    for_each_stage([&](const Corner& corner, int slab, typename T::Stage& stage) {
      const uint32_t bytes = min(T::kTokens, p_.x.rows - corner.token) * kSlabBytes;
      if (lane == 0) shared_.ring.expect(cursor_, T::kStageSlabs * bytes);
      __syncwarp();
      if (lane < T::kStageSlabs)
        shared_.ring.copy(cursor_, stage.x[lane], p_.x.row(slab + lane, corner.token), bytes);
    });
  }

  __device__ void multiply_tiles(int warp) {
    await_earlier_kernels();
    Pieces pieces(p_.schedule);
    for (Piece piece; pieces.next(piece);) {
      accumulate(warp, piece.end - piece.first);
      if (piece.first > 0) {
        hand_over_share();
        continue;
      }
      if (piece.end < p_.schedule.steps) add_shares(piece.tile);
      const Corner corner = corner_of(piece.tile);
      if (corner.strip + warp < p_.strips) store(corner.strip + warp, corner.token);
    }
  }

 private:
  struct Corner {
    int strip;
    int token;
  };

  // Tiles go through bands of tokens, so that those under way at one time share inputs and weights in L2.
  __device__ Corner corner_of(int tile) const {
    constexpr int kBand = std::max(1, 2048 / T::kTokens);
    const int across = (p_.strips + T::kStrips - 1) / T::kStrips;
    const int first = tile / (kBand * across) * kBand, within = tile % (kBand * across);
    const int band = min(kBand, ((p_.tokens + T::kTokens - 1) / T::kTokens) - first);
    return {within / band * T::kStrips, (first + (within % band)) * T::kTokens};
  }

  __device__ void for_each_stage(auto fill) {
    Pieces pieces(p_.schedule);
    for (Piece piece; pieces.next(piece);) {
      const Corner corner = corner_of(piece.tile);
      for (int step = piece.first; step < piece.end; ++step, cursor_.advance()) {
        shared_.ring.await_empty(cursor_);
        fill(corner, step * T::kStageSlabs, shared_.stages[cursor_.stage]);
      }
    }
  }

  // Half a slab is decoded while the half before it is multiplied.
  __device__ void accumulate(int warp, int steps) {
    using Instruction = typename Instructions<T::kTokens>::Bf16;
    UNROLLED(i, T::kSums) sums_[i] = 0;
    pin(sums_);
    int in_use = -1;
    for (int step = 0; step < steps; ++step, cursor_.advance()) {
      shared_.ring.await_full(cursor_);
      const typename T::Stage& stage = shared_.stages[cursor_.stage];
      const uint64_t x = describe(stage.x);
      typename T::Tile::Loaded loaded[T::kStageSlabs];
      UNROLLED(slab, T::kStageSlabs) loaded[slab] = stage.weights[warp][slab].load();
      UNROLLED(slab, T::kStageSlabs) UNROLLED(half, 2) {
        Fragment fragments[2];
        UNROLLED(i, 2) T::Tile::decode(loaded[slab], (2 * half) + i, fragments[i]);
        UNROLLED(i, 2) UNROLLED(n, 4) cute::warpgroup_fence_operand(fragments[i][n]);
        cute::warpgroup_arrive();
        UNROLLED(i, 2) {
          multiply<Instruction>(sums_, fragments[i],
                                advanced(x, (slab * sizeof stage.x[0]) + (((2 * half) + i) * 32)));
        }
        cute::warpgroup_commit_batch();
        cute::warpgroup_wait<1>();
        if (slab == 0 && half == 0 && in_use >= 0) shared_.ring.release(in_use);
      }
      in_use = cursor_.stage;
    }
    cute::warpgroup_wait<0>();
    pin(sums_);
    shared_.ring.release(in_use);
  }

  static constexpr int kMultipliers = T::kTeams * kWarpgroup;
  static constexpr int kQuads = T::kSums / 4;

  __device__ float4* share_of(int block) const {
    return p_.shares + (block * kQuads * kMultipliers) + threadIdx.x;
  }
  __device__ uint32_t* flag_of(int block) const {
    return p_.ready + ((block * kMultipliers + threadIdx.x) / kWarp);
  }
  __device__ float* quad(int index) { return &sums_[4 * index]; }

  __device__ void hand_over_share() {
    UNROLLED(i, kQuads) {
      __stcg(share_of(blockIdx.x) + (i * kMultipliers),
             float4{quad(i)[0], quad(i)[1], quad(i)[2], quad(i)[3]});
    }
    __syncwarp();
    if (lane_index() == 0) asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(flag_of(blockIdx.x)) : "memory");
  }

  // The block that began a tile ends it. It adds the others' shares in order, so results never vary.
  __device__ void add_shares(int tile) {
    const int other = blockIdx.x + 1 + lane_index();
    const bool shares =
        other < p_.schedule.sharers && p_.schedule.share_of(other) < (tile + 1) * p_.schedule.steps;
    for (uint32_t is_ready = !shares; !is_ready;)
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(is_ready) : "l"(flag_of(other)) : "memory");
    if (shares) *flag_of(other) = 0;
    const int count = __popc(__ballot_sync(~0U, shares));
    __syncwarp();
    constexpr int kAtOnce = std::clamp(8 / kQuads, 1, 4);
    for (int first = 0; first < count; first += kAtOnce) {
      UNROLLED(n, kAtOnce) UNROLLED(i, kQuads) {
        const float4* from = share_of(blockIdx.x + 1 + first + n) + (i * kMultipliers);
        const float4 share = n == 0 || first + n < count ? __ldcg(from) : float4{};
        quad(i)[0] += share.x, quad(i)[1] += share.y, quad(i)[2] += share.z, quad(i)[3] += share.w;
      }
    }
  }

  __device__ void store(int strip, int first_token) {
    const int feature = (strip * kStripRows) + feature_of_lane();
    if (p_.bias != nullptr && feature < p_.features) {
      const float2 bias = *reinterpret_cast<const float2*>(p_.bias + feature);
      UNROLLED(i, T::kSums) sums_[i] += i % 4 < 2 ? bias.x : bias.y;
    }
    if (p_.y == nullptr) {
      store_gated(feature, first_token);
    } else if (feature < p_.features) {
      store_floats(feature, first_token + (threadIdx.x % 4 * 2));
    }
  }

  __device__ void store_floats(int feature, int first_token) const {
    // The compiler cannot know that it may load ahead of the stores.
    constexpr int kPairs = T::kSums / 2, kAtOnce = std::min(kPairs, 16);
    const int64_t corner = (int64_t{first_token} * p_.features) + feature;
    UNROLLED(batch, kPairs / kAtOnce) {
      const auto row = [&](int i) { return ((batch * kAtOnce + i) / 2 * 8) + (i % 2); };
      float2 residuals[kAtOnce] = {};
      UNROLLED(i, kAtOnce) {
        if (p_.residual != nullptr && first_token + row(i) < p_.tokens)
          residuals[i] =
              __ldcg(reinterpret_cast<const float2*>(p_.residual + corner + (row(i) * p_.features)));
      }
      UNROLLED(i, kAtOnce) {
        const float* pair = &sums_[(row(i) / 8 * 4) + (i % 2)];
        if (first_token + row(i) >= p_.tokens) continue;
        *reinterpret_cast<float2*>(p_.y + corner + (row(i) * p_.features)) = {pair[0] + residuals[i].x,
                                                                              pair[2] + residuals[i].y};
      }
    }
  }

  __device__ void store_gated(int feature, int first_token) const {
    const int lane = lane_index();
    __nv_bfloat16* corner = p_.next.at(first_token + (lane / 4), (feature / 16 * 8) + (lane % 4 * 2));
    UNROLLED(j, T::kTokens / 8) {
      if (first_token + (8 * j) >= p_.tokens) break;
      // A warp has 8 results for each of 8 tokens, which turn so that each lane has two of one token.
      const float* four = &sums_[4 * j];
      *reinterpret_cast<uint32_t*>(corner + (8 * j * kSlab)) =
          transposed(pack_bf16(gated_silu(four[0], four[2]), gated_silu(four[1], four[3])));
    }
  }

  const Product& p_;
  typename T::Shared& shared_;
  Cursor<T::kStages> cursor_;
  float sums_[T::kSums];
};

template <typename T>
__global__ __launch_bounds__(T::kThreads, T::kUnitBlocks) void matmul(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<typename T::Shared*>(memory);
  if (threadIdx.x == 0) shared.ring.init(/*producers=*/2, /*consumers=*/4 * T::kTeams);
  __syncthreads();
  release_later_kernels();
  MatmulBlock<T> block(p, shared);
  const int warp = warp_index();
  if (warp >= 4 * T::kTeams) {
    if constexpr (T::kHandsOver) shed_registers<40>();
    if (warp == 4 * T::kTeams) block.copy_weights();
    if (warp == 4 * T::kTeams + 1) block.copy_activations();
  } else {
    if constexpr (T::kHandsOver) gain_registers<232>();
    block.multiply_tiles(warp);
  }
}

}  // namespace ingot::cuda
