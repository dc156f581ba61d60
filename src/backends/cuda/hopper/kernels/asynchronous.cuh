// Hopper's asynchronous units: bulk copies that complete on barriers, and matrix products by warpgroups.
#pragma once

#include <cuda/ptx>
#include <cute/arch/mma_sm90_gmma.hpp>
#include <utility>

#include "backends/cuda/hopper/kernels/prelude.cuh"

namespace ingot::gpu::hopper {

namespace ptx = ::cuda::ptx;
namespace gmma = cute::SM90::GMMA;

// A warpgroup that only copies hands its registers to those that multiply.
template <int kRegisters>
__device__ void shed_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
__device__ void gain_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// A place in a ring of stages in shared memory.
template <int kStages>
struct Cursor {
  int stage = 0;
  uint32_t lap = 0;  // its parity

  __device__ void advance() {
    if (++stage < kStages) return;
    stage = 0;
    lap ^= 1;
  }
};

__device__ inline void expect_bytes(uint64_t* barrier, uint32_t bytes) {
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier, bytes);
}

__device__ inline void await_phase(uint64_t* barrier, uint32_t parity) {
  while (!ptx::mbarrier_try_wait_parity(barrier, parity)) continue;
}

// Copies what is read once.
__device__ inline void stream_bytes(uint64_t* barrier, void* to, const void* from, uint32_t bytes) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, "
      "[%3], %4;" ::"r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(barrier)), "l"(kEvictFirst)
      : "memory");
}

// For the threads of a cluster that have not ended.
__device__ inline void join_cluster() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// Producers fill stages with bulk copies, and consumers hand them back.
template <int kStages>
struct Ring {
  uint64_t full[kStages];
  uint64_t empty[kStages];

  // By one thread, before a barrier of the whole block.
  __device__ void init(uint32_t producers, uint32_t consumers) {
    UNROLLED(stage, kStages) {
      ptx::mbarrier_init(&full[stage], producers);
      ptx::mbarrier_init(&empty[stage], consumers);
    }
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  }

  __device__ void await_empty(Cursor<kStages> at) { await_phase(&empty[at.stage], at.lap ^ 1); }
  __device__ void expect(Cursor<kStages> at, uint32_t bytes) { expect_bytes(&full[at.stage], bytes); }
  __device__ void copy(Cursor<kStages> at, void* to, const void* from, uint32_t bytes) {
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, bytes, &full[at.stage]);
  }
  __device__ void stream(Cursor<kStages> at, void* to, const void* from, uint32_t bytes) {
    stream_bytes(&full[at.stage], to, from, bytes);
  }
  // To the same place in both blocks of a pair.
  __device__ void copy_to_both(Cursor<kStages> at, void* to, const void* from, uint32_t bytes) {
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, bytes, &full[at.stage], uint16_t{3});
  }
  // By a producer that has written its part itself.
  __device__ void fill(Cursor<kStages> at) { ptx::mbarrier_arrive(&full[at.stage]); }

  __device__ void await_full(Cursor<kStages> at) { await_phase(&full[at.stage], at.lap); }
  // Every lane of a consuming warp calls these.
  __device__ void release(int stage) {
    if (lane_index() == 0) ptx::mbarrier_arrive(&empty[stage]);
  }
  __device__ void release_in_cluster(int stage, int blocks) {
    asm volatile(
        "{ .reg .pred p; .reg .b32 remote; setp.lt.s32 p, %1, %2; @p mapa.shared::cluster.u32 remote, %0, %1;"
        " @p mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(shared_address(&empty[stage])),
        "r"(lane_index()), "r"(blocks)
        : "memory");
  }
};

// Describes activations.cuh's swizzled rows of 128 bytes to a matrix product. A transposed operand that is
// wider than one row goes on `next_block` bytes later.
__device__ inline uint64_t describe(const void* tile, uint32_t next_block = 16) {
  constexpr uint64_t kSwizzle128 = uint64_t{1} << 62, kEightRows = uint64_t{1024 >> 4} << 32;
  return kSwizzle128 | kEightRows | (next_block >> 4 << 16) | (__cvta_generic_to_shared(tile) & 0x3ffff) >> 4;
}
__device__ inline uint64_t advanced(uint64_t descriptor, uint32_t bytes) { return descriptor + (bytes >> 4); }

// Starts sums += left * right. Sum 4j + 2r + c is of row g + 8r and column 8j + 2t + c.
template <typename Instruction, int kCount>
__device__ void multiply(float (&sums)[kCount], const Fragment& left, uint64_t right,
                         bool accumulate = true) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    Instruction::fma(left[0], left[1], left[2], left[3], right, sums[kIndex]..., gmma::ScaleOut{accumulate});
  }(std::make_index_sequence<kCount>());
}

// Keeps the compiler from moving uses of the sums across the start or the end of a product.
template <int kCount>
__device__ void pin(float (&sums)[kCount]) {
  UNROLLED(i, kCount) cute::warpgroup_fence_operand(sums[i]);
}

// The instructions for a right operand of kColumns columns.
template <int kColumns>
struct Instructions;

#define INGOT_INSTRUCTIONS(N)                                                                  \
  template <>                                                                                  \
  struct Instructions<N> {                                                                     \
    using Fp8 = gmma::MMA_64x##N##x32_F32E4M3E4M3_RS_TN<>;                                     \
    using F16 = gmma::MMA_64x##N##x16_F32F16F16_RS<gmma::Major::K, gmma::Major::K>;            \
    using F16Transposed = gmma::MMA_64x##N##x16_F32F16F16_RS<gmma::Major::K, gmma::Major::MN>; \
  }
INGOT_INSTRUCTIONS(16);
INGOT_INSTRUCTIONS(32);
INGOT_INSTRUCTIONS(64);
INGOT_INSTRUCTIONS(128);
INGOT_INSTRUCTIONS(256);
#undef INGOT_INSTRUCTIONS

}  // namespace ingot::gpu::hopper
