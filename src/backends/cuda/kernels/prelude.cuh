// What every kernel starts with.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstdint>

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

namespace ingot::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kWarpgroup = 128;

// Running maxima start here, since a difference of infinities would be NaN.
inline constexpr float kLowest = -1e30F;

// Lets the next kernel start. It runs up to its own await_earlier_kernels().
__device__ inline void release_later_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Before this, a kernel may read only what the step does not write, such as weights, and may write nothing.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline int lane_index() { return threadIdx.x % kWarp; }
// The same for a whole warp, which the compiler can tell only from a shuffle.
__device__ inline int warp_index() { return __shfl_sync(~0U, threadIdx.x / kWarp, 0); }

// Over the lanes that differ in the bits from kFirstBit up to kEndBit.
template <int kFirstBit = 0, int kEndBit = 5>
__device__ float lane_sum(float value) {
  UNROLLED(bit, kEndBit - kFirstBit) value += __shfl_xor_sync(~0U, value, 1 << (kFirstBit + bit));
  return value;
}
template <int kFirstBit, int kEndBit>
__device__ float lane_max(float value) {
  UNROLLED(bit, kEndBit - kFirstBit)
  value = fmaxf(value, __shfl_xor_sync(~0U, value, 1 << (kFirstBit + bit)));
  return value;
}

// A thread's part of a left operand, of which a warp holds 16 x 16. Lane 4g + t has, in this order: columns
// 2t and 2t + 1 of row g; those of row g + 8; and both again 8 columns on.
using Fragment = uint32_t[4];

// Of 8 x 8 halves, of which lane 4g + t holds columns 2t and 2t + 1 of row g.
__device__ inline uint32_t transposed(uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

__device__ inline uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float gated_silu(float gate, float up) { return __fdividef(gate, 1 + __expf(-gate)) * up; }

template <typename To, typename From>
__device__ To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

__device__ inline uint32_t pack_bf16(float low, float high) {
  return bits_as<uint32_t>(__floats2bfloat162_rn(low, high));
}
__device__ inline uint32_t pack_f16(float low, float high) {
  return bits_as<uint32_t>(__floats2half2_rn(low, high));
}

}  // namespace ingot::cuda
