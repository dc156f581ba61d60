// Tokens times a weight matrix on Hopper's matrix units. Only the left operand may come from registers, where
// weights are decoded, so the product is transposed: features are its rows and tokens its columns. That also
// lets a tile be as narrow as 16 tokens.
//
// One warp copies weights, without waiting for earlier kernels, and another activations. The two blocks of a
// pair have the same tokens, and each fetches half of them for both.
#pragma once

#include "backends/cuda/hopper/kernels/asynchronous.cuh"
#include "backends/cuda/hopper/kernels/matmul_ending.cuh"
#include "backends/cuda/hopper/kernels/pieces.cuh"

namespace ingot::gpu::hopper {

// Each multiplying warp takes one strip by kTokens tokens.
template <typename Tile_, ProductShape kShape>
struct MatmulTiling {
  using Tile = Tile_;
  static constexpr int kTokens = kShape.tokens, kStrips = kShape.strips, kStageSlabs = kShape.stage_slabs;
  static constexpr int kUnitBlocks = kShape.unit_blocks, kSums = kTokens / 2;
  static constexpr bool kIsFp8 = Tile::kColumns > kSlab;
  // Registers can be handed over only by a whole warpgroup.
  static constexpr bool kHandsOver = kSums > 96;
  static constexpr int kThreads = (kStrips * kWarp) + (kHandsOver ? kWarpgroup : 2 * kWarp);
  static constexpr int kSpareRegisters = kUnitBlocks == 1 && kStrips == 8 ? 64 : 16;

  struct Stage {
    alignas(1024) uint8_t x[kStageSlabs][kTokens * kSlabBytes];
    Tile weights[kStrips][kStageSlabs];
  };
  // The barriers take a further KiB.
  static constexpr int kStages =
      std::min<int>(16, (kUnitSharedBytes / kUnitBlocks - kSystemSharedBytes - 1024) / sizeof(Stage));
  struct Shared {
    Stage stages[kStages];
    Ring<kStages> ring;
  };
};

template <typename T>
class MatmulBlock {
 public:
  __device__ MatmulBlock(const Product& product, typename T::Shared& shared) : p_(product), shared_(shared) {}

  // Slabs that hang over the last have zeros for weights.
  __device__ void copy_weights() {
    const int lane = lane_index();
    if (p_.routes.experts != nullptr) await_earlier_kernels();
    for_each_stage([&](const Corner& corner, int slab, typename T::Stage& stage) {
      if (lane == 0) shared_.ring.expect(cursor_, sizeof stage.weights);
      __syncwarp();
      if (lane >= T::kStrips) return;
      const auto* from = tile_at<typename T::Tile>(p_.weights, corner.expert, corner.strip + lane, slab);
      const int held = min(T::kStageSlabs, p_.weights.slabs - slab);
      if (p_.tokens <= T::kTokens) {
        shared_.ring.stream(cursor_, stage.weights[lane], from, held * sizeof *from);
      } else {
        shared_.ring.copy(cursor_, stage.weights[lane], from, held * sizeof *from);
      }
      if (held < T::kStageSlabs)
        shared_.ring.copy(cursor_, &stage.weights[lane][held], kZeros,
                          (T::kStageSlabs - held) * sizeof *from);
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
      if (lane >= T::kStageSlabs) return;
      const auto* from = reinterpret_cast<const uint8_t*>(
          in_slabs(p_.x, corner.token, min(slab + lane, p_.weights.slabs - 1) * kSlab));
      if (p_.schedule.place_blocks == 1) return shared_.ring.copy(cursor_, stage.x[lane], from, bytes);
      const uint32_t own = rank() * bytes / 2;
      shared_.ring.copy_to_both(cursor_, stage.x[lane] + own, from + own, bytes / 2);
    });
  }

  __device__ void multiply_tiles(int warp) {
    await_earlier_kernels();
    for_each_piece([&](const Piece& piece, const Corner& corner) {
      MatmulEnding<T::kTokens, T::kSpareRegisters / 2> ending(p_, sums_, corner.expert, corner.strip + warp,
                                                              corner.token);
      accumulate(warp, piece.end - piece.first, [&] {
        if (piece.first == 0) ending.prefetch_residual();
      });
      if (piece.first > 0) return hand_over_share();
      if (piece.end < p_.schedule.steps) add_shares(piece.tile);
      if (corner.strip + warp < p_.weights.strips) ending.finish();
    });
    if (p_.schedule.place_blocks > 1) join_cluster();  // the other block's last stages are released here too
  }

 private:
  struct Corner {
    int strip;
    int token;
    int expert;
  };

  __device__ int rank() const { return blockIdx.x & (p_.schedule.place_blocks - 1); }

  // Tiles go through bands of tokens, so that those under way at one time share inputs and weights in L2.
  __device__ Corner corner_of(int tile) const {
    const bool is_routed = p_.routes.experts != nullptr;
    const int most = is_routed ? 1 : 2048 / T::kTokens, strips = T::kStrips * p_.schedule.place_blocks;
    const int across = (p_.weights.strips + strips - 1) / strips;
    const int first = tile / (most * across) * most, within = tile % (most * across);
    const int band = min(most, ((p_.tokens + T::kTokens - 1) / T::kTokens) - first);
    const int token = (first + (within % band)) * T::kTokens;
    return {(within / band * strips) + (rank() * T::kStrips), token,
            is_routed ? __ldcg(p_.routes.experts + (token / p_.routes.tile_rows)) : 0};
  }

  __device__ void for_each_piece(auto visit) {
    Pieces pieces(p_.schedule);
    for (Piece piece; pieces.next(piece);) {
      const Corner corner = corner_of(piece.tile);
      if (corner.expert >= p_.routes.count) break;  // the tiles that no expert needs come last
      visit(piece, corner);
    }
  }

  __device__ void for_each_stage(auto fill) {
    for_each_piece([&](const Piece& piece, const Corner& corner) {
      for (int step = piece.first; step < piece.end; ++step, cursor_.advance()) {
        shared_.ring.await_empty(cursor_);
        fill(corner, step * T::kStageSlabs, shared_.stages[cursor_.stage]);
      }
    });
  }

  __device__ static void take(const typename T::Tile::Loaded& loaded, int step, Fragment& fragment) {
    if constexpr (T::Tile::kGroups > 0) {
      decode_fragment<typename T::Tile>(loaded, step, fragment);
    } else {
      const uint4 words = loaded[step * kWarp];
      UNROLLED(i, 4) fragment[i] = (&words.x)[i];
    }
  }

  // Half a slab is decoded while the half before it is multiplied.
  __device__ void accumulate(int warp, int steps, auto near_the_end) {
    using Choices = Instructions<T::kTokens>;
    using Instruction = std::conditional_t<T::kIsFp8, typename Choices::Fp8, typename Choices::F16>;
    UNROLLED(i, T::kSums) sums_[i] = 0;
    pin(sums_);
    int in_use = -1;
    for (int step = 0; step < steps; ++step, cursor_.advance()) {
      if (step == max(steps - 12, 0)) near_the_end();
      shared_.ring.await_full(cursor_);
      const typename T::Stage& stage = shared_.stages[cursor_.stage];
      const uint64_t x = describe(stage.x);
      typename T::Tile::Loaded loaded[T::kStageSlabs];
      UNROLLED(slab, T::kStageSlabs) loaded[slab] = stage.weights[warp][slab].load(lane_index());
      UNROLLED(slab, T::kStageSlabs) UNROLLED(half, 2) {
        Fragment fragments[2];
        UNROLLED(i, 2) take(loaded[slab], (2 * half) + i, fragments[i]);
        UNROLLED(i, 2) UNROLLED(n, 4) cute::warpgroup_fence_operand(fragments[i][n]);
        cute::warpgroup_arrive();
        UNROLLED(i, 2) {
          multiply<Instruction>(sums_, fragments[i],
                                advanced(x, (slab * sizeof stage.x[0]) + (((2 * half) + i) * 32)));
        }
        cute::warpgroup_commit_batch();
        cute::warpgroup_wait<1>();
        if (slab == 0 && half == 0 && in_use >= 0) release(in_use);
      }
      in_use = cursor_.stage;
    }
    cute::warpgroup_wait<0>();
    pin(sums_);
    release(in_use);
  }

  __device__ void release(int stage) {
    if constexpr (T::kUnitBlocks > 1) {
      shared_.ring.release(stage);
    } else {
      shared_.ring.release_in_cluster(stage, p_.schedule.place_blocks);
    }
  }

  static constexpr int kMultipliers = T::kStrips * kWarp;
  static constexpr int kQuads = T::kSums / 4;

  // Of the block that is so many places on.
  __device__ int block_after(int places) const { return blockIdx.x + (places * p_.schedule.place_blocks); }
  __device__ float4* share_of(int places) const {
    return reinterpret_cast<float4*>(p_.shares) + (block_after(places) * kQuads * kMultipliers) + threadIdx.x;
  }
  __device__ uint32_t* flag_of(int places) const {
    return p_.ready + ((block_after(places) * kMultipliers + threadIdx.x) / kWarp);
  }
  __device__ float* quad(int index) { return &sums_[4 * index]; }

  __device__ void hand_over_share() {
    UNROLLED(i, kQuads) {
      __stcg(share_of(0) + (i * kMultipliers), float4{quad(i)[0], quad(i)[1], quad(i)[2], quad(i)[3]});
    }
    __syncwarp();
    if (lane_index() == 0) asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(flag_of(0)) : "memory");
  }

  // The block that began a tile ends it. It adds the others' shares in order, so results never vary.
  __device__ void add_shares(int tile) {
    const Schedule& schedule = p_.schedule;
    const int other = own_place(schedule) + 1 + lane_index();
    const bool shares =
        other < schedule.sharers && share_start(schedule, other) < (tile + 1) * schedule.steps;
    uint32_t* flag = flag_of(1 + lane_index());
    for (uint32_t is_ready = !shares; !is_ready;)
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(is_ready) : "l"(flag) : "memory");
    if (shares) *flag = 0;
    const int count = __popc(__ballot_sync(~0U, shares));
    __syncwarp();
    // The compiler would add each as it comes, and so wait for each.
    constexpr int kOwn = std::min(kQuads, std::max(T::kSpareRegisters / 4, 8)),
                  kOthers = std::max(8 / kQuads, 1);
    for (int first = 0; first < count; first += kOthers) {
      UNROLLED(batch, kQuads / kOwn) {
        float4 loaded[kOthers][kOwn];
        UNROLLED(n, kOthers) UNROLLED(i, kOwn) {
          const float4* from = share_of(1 + first + n) + ((batch * kOwn + i) * kMultipliers);
          loaded[n][i] = n == 0 || first + n < count ? __ldcg(from) : float4{};
        }
        UNROLLED(n, kOthers)
        UNROLLED(i, kOwn) UNROLLED(c, 4) quad((batch * kOwn) + i)[c] += (&loaded[n][i].x)[c];
      }
    }
  }

  const Product& p_;
  typename T::Shared& shared_;
  Cursor<T::kStages> cursor_;
  float sums_[T::kSums];
};

template <typename T>
__device__ void matmul(const Product& p) {
  auto& shared = shared_memory<typename T::Shared>();
  if (threadIdx.x == 0) shared.ring.init(/*producers=*/2, /*consumers=*/T::kStrips * p.schedule.place_blocks);
  p.schedule.place_blocks > 1 ? join_cluster() : __syncthreads();
  release_later_kernels();
  MatmulBlock<T> block(p, shared);
  const int warp = warp_index();
  if (warp >= T::kStrips) {
    if constexpr (T::kHandsOver) shed_registers<40>();
    if (warp == T::kStrips) block.copy_weights();
    if (warp == T::kStrips + 1) block.copy_activations();
  } else {
    if constexpr (T::kHandsOver) gain_registers<232>();
    block.multiply_tiles(warp);
  }
}

}  // namespace ingot::gpu::hopper
