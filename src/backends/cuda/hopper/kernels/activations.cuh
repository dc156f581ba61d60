// Activations, keys and values lie in memory just as the matrix units read them from shared memory, so a tile
// arrives in one plain bulk copy and needs no tensor map.
//
//   slabs  each holds 128 bytes of every row, swizzled
//   lanes  each run of 32 columns holds all rows, and a lane's 8 columns of a row lie together. bf16 has
//          float32's range, so whoever writes a part of a row need not see the rest
#pragma once

#include <cuda_fp8.h>

#include "backends/cuda/hopper/kernels/prelude.cuh"

namespace ingot::gpu::hopper {

// Where one of 64 halves lies in its row of a slab. Swizzling the 16-byte chunks spreads eight rows over all
// the banks.
__device__ inline int swizzled(int row, int column) { return (column % kSlab) ^ (row % 8 * 8); }

// Lanes are stored times this, since matvec's weights come as subnormal numbers. That leaves them a range
// from 2^-60 to 2^60.
inline constexpr float kLaneFactor = 0x1p67F;

// No row of f16 that `intake` leaves is longer than this, and no number that a product leaves is larger.
inline constexpr float kLongestInput = 0x1p15F;

// The address of a pair of bytes. A slab has 64 of them in each row, whether they hold one number or two.
__device__ inline uint16_t* in_slabs(const Activations& x, int row, int index) {
  return static_cast<uint16_t*>(x.data) + ((int64_t{index / kSlab} * x.rows + row) * kSlab) +
         swizzled(row, index);
}

__device__ inline __nv_bfloat16* in_lanes(const Activations& x, int row, int column) {
  return static_cast<__nv_bfloat16*>(x.data) + (((column / 32 * x.rows) + row) * 32) +
         ((column & 1) | (column & 6) << 2 | (column & 24) >> 2);
}

__device__ inline float* row_of(const Activations& x, int row) {
  return static_cast<float*>(x.data) + (int64_t{row} * x.columns);
}

// An even column and the next, which in rows need not exist.
__device__ inline void store_pair(const Activations& x, int row, int column, float2 pair) {
  if (x.order == Order::kSlabs) {
    *reinterpret_cast<uint32_t*>(in_slabs(x, row, column)) = pack_f16(pair.x, pair.y);
  } else if (x.order == Order::kLanes) {
    *reinterpret_cast<uint32_t*>(in_lanes(x, row, column)) =
        pack_bf16(pair.x * kLaneFactor, pair.y * kLaneFactor);
  } else if (x.columns % 2 == 0) {
    *reinterpret_cast<float2*>(row_of(x, row) + column) = pair;
  } else {
    row_of(x, row)[column] = pair.x;
    if (column + 1 < x.columns) row_of(x, row)[column + 1] = pair.y;
  }
}

__device__ inline uint32_t pack_fp8(float first, float second) {
  return __nv_cvt_float2_to_fp8x2({first, second}, __NV_SATFINITE, __NV_E4M3);
}

__device__ inline void store_quad(const Activations& x, int row, int column, float4 quad) {
  if (x.order == Order::kByteSlabs) {
    *reinterpret_cast<uint32_t*>(in_slabs(x, row, column / 2)) =
        pack_fp8(quad.x, quad.y) | pack_fp8(quad.z, quad.w) << 16;
  } else if (x.order == Order::kSlabs) {
    *reinterpret_cast<uint2*>(in_slabs(x, row, column)) = {pack_f16(quad.x, quad.y),
                                                           pack_f16(quad.z, quad.w)};
  } else {
    store_pair(x, row, column, {quad.x, quad.y});
    store_pair(x, row, column + 2, {quad.z, quad.w});
  }
}

}  // namespace ingot::gpu::hopper
