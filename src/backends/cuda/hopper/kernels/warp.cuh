// Asynchronous copies by threads, and matrix products by single warps.
#pragma once

#include "backends/cuda/hopper/kernels/prelude.cuh"

namespace ingot::gpu::hopper {

// 16 bytes to shared memory, or zeros if they are not `wanted`.
__device__ inline void start_copy(void* to, const void* from, bool wanted = true) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(shared_address(to)),
               "l"(from), "r"(wanted ? 16 : 0), "l"(kEvictFirst)
               : "memory");
}

__device__ inline void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for the warp's copies, but for the latest groups.
template <int kPendingGroups>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPendingGroups) : "memory");
  __syncwarp();
}

// Lanes 8i to 8i + 7 point at the rows of the 8 x 8 block that register i takes.
template <bool kTransposed>
__device__ void load_fragment(Fragment& to, const __half* row) {
#define INGOT_LOAD(form)                                                               \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                    \
               : "r"(shared_address(row))                                              \
               : "memory")
  if constexpr (kTransposed) {
    INGOT_LOAD(".trans");
  } else {
    INGOT_LOAD("");
  }
#undef INGOT_LOAD
}

// Returns sums + left * right. Lane 4g + t has rows 2t and 2t + 1 of the right operand's column g, and those
// 8 further down. Its sums are columns 2t and 2t + 1 of row g, and then of row g + 8.
template <typename Element>
__device__ float4 multiply_add(const Fragment& left, uint2 right, float4 sums) {
#define INGOT_MULTIPLY(shape, type)                                \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type      \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)     \
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right.x), "r"(right.y))
  if constexpr (std::is_same_v<Element, __half>) {
    INGOT_MULTIPLY("m16n8k16", "f16");
  } else if constexpr (std::is_same_v<Element, float>) {  // with one number where the others have a pair
    INGOT_MULTIPLY("m16n8k8", "tf32");
  } else {
    INGOT_MULTIPLY("m16n8k16", "bf16");
  }
#undef INGOT_MULTIPLY
  return sums;
}

}  // namespace ingot::gpu::hopper
