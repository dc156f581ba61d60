// Activations, keys and values lie in memory just as the matrix units read them from shared memory, so a tile
// arrives in one plain bulk copy and needs no tensor map.
#pragma once

#include "backends/cuda/kernels/prelude.cuh"

namespace ingot::cuda {

// Columns are taken 64 at a time: 128 bytes of each row.
inline constexpr int kSlab = 64;
inline constexpr int kSlabBytes = 2 * kSlab;

// Where a column lies in its row of a slab. Swizzling the 16-byte chunks spreads eight rows over all the
// banks.
__device__ inline int swizzled(int row, int column) { return (column % kSlab) ^ (row % 8 * 8); }

// matvec's inputs are stored times this, since its weights come as subnormal numbers. That leaves them a
// range from 2^-60 to 2^60.
inline constexpr float kLaneFactor = 0x1p67F;

// The input of a product: slabs, each of which holds all rows. bf16 has float32's range, so whoever writes a
// part of a row need not see the rest.
struct Activations {
  __nv_bfloat16* data = nullptr;
  int rows = 0;  // a multiple of 8, unless `by_lanes`
  // For matvec: each half of a slab holds all rows, and a lane's 8 columns of a row lie together.
  bool by_lanes = false;

  __device__ __nv_bfloat16* row(int slab, int index) const {
    return data + ((int64_t{slab} * rows + index) * kSlab);
  }
  // Either way, an even column is followed by the next.
  __device__ __nv_bfloat16* at(int index, int column) const {
    if (!by_lanes) return row(column / kSlab, index) + swizzled(index, column);
    return data + (((column / 32 * rows) + index) * 32) +
           ((column & 1) | (column & 6) << 2 | (column & 24) >> 2);
  }
  __device__ float factor() const { return by_lanes ? kLaneFactor : 1; }
  __device__ void store(int index, int column, float value) const { *at(index, column) = value * factor(); }
  __device__ void store_pair(int index, int column, float first, float second) const {
    *reinterpret_cast<uint32_t*>(at(index, column)) = pack_bf16(first * factor(), second * factor());
  }
};

}  // namespace ingot::cuda
