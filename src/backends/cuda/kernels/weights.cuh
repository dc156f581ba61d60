// Weights in the matrix units' own order. A matrix is cut into strips of 16 rows and those into tiles, one
// for each slab. Each lane of a warp finds its part of a tile in one place, and decodes it in its registers.
//
// A lane's two rows are neighbouring features, so a gate and its partner meet in one thread.
#pragma once

#include "backends/cuda/kernels/tiles.cuh"

namespace ingot::cuda {

inline constexpr int kStripRows = 16;
inline constexpr int kSlabSteps = kSlab / 16;

// A matrix in Layout::kRows of quant/format.h. What lies outside it is zero.
struct SourceMatrix {
  const uint8_t* codes = nullptr;
  const __half* scales = nullptr;
  int rows = 0;
  int columns = 0;  // a multiple of 32
};

// The first of a lane's two features in its strip.
__device__ inline int feature_of_lane() { return lane_index() / 4 * 2; }

// The column in a slab of one half of one register of a Fragment.
__device__ inline int column_of(int step, int index, int half) {
  return (16 * step) + (index / 2 * 8) + (lane_index() % 4 * 2) + half;
}

// int4 in groups of 32. A word is one Fragment, with register i's codes in nibbles i and i + 4.
struct Int4Tile {
  uint4 codes[kWarp];
  __half2 scales[kWarp / 4][2];  // of a quad's two rows, for each group

  struct Loaded {
    uint32_t words[kSlabSteps];
    __half2 scales[2];
  };

  __device__ Loaded load() const {
    const uint4 words = codes[lane_index()];
    const uint2 both = *reinterpret_cast<const uint2*>(scales[lane_index() / 4]);
    return {{words.x, words.y, words.z, words.w}, {bits_as<__half2>(both.x), bits_as<__half2>(both.y)}};
  }

  __device__ static void decode(const Loaded& loaded, int step, Fragment& fragment) {
    const float2 exact = __half22float2(loaded.scales[step / 2]);
    const __nv_bfloat162 scales = __floats2bfloat162_rn(exact.x, exact.y);
    UNROLLED(i, 4) {
      // A code set into the low bits of the bf16 128 reads as 128 + code.
      asm("lop3.b32 %0, %1, 0x000f000f, 0x43004300, 0xea;"
          : "=r"(fragment[i])
          : "r"(loaded.words[step] >> 4 * i));
      const __nv_bfloat162 levels =
          __hsub2_rn(bits_as<__nv_bfloat162>(fragment[i]), __float2bfloat162_rn(128 + 8));
      const __nv_bfloat162 scale = i % 2 == 0 ? __low2bfloat162(scales) : __high2bfloat162(scales);
      fragment[i] = bits_as<uint32_t>(__hmul2_rn(levels, scale));
    }
  }

  __device__ void pack(const SourceMatrix& source, int first_row, int first_column) {
    const auto block_of = [&](int row, int column) -> int64_t {
      row += first_row + feature_of_lane();
      column += first_column;
      return row < source.rows && column < source.columns ? (int64_t{row} * source.columns + column) / 32
                                                          : -1;
    };
    uint32_t words[kSlabSteps] = {};
    UNROLLED(step, kSlabSteps) UNROLLED(i, 4) UNROLLED(half, 2) {
      const int column = column_of(step, i, half);
      const int64_t block = block_of(i % 2, column);
      const int code =
          block < 0 ? 8 : source.codes[(block * 16) + (column % 16)] >> (column % 32 / 16 * 4) & 15;
      words[step] |= code << ((4 * i) + (16 * half));
    }
    codes[lane_index()] = {words[0], words[1], words[2], words[3]};
    const int group = lane_index() / 2 % 2, row = lane_index() % 2;
    const int64_t block = block_of(row, 32 * group);
    reinterpret_cast<__half*>(&scales[lane_index() / 4][group])[row] =
        block < 0 ? __half(0) : source.scales[block];
  }
};

struct Bf16Tile {
  uint4 fragments[kSlabSteps][kWarp];

  using Loaded = const uint4*;

  __device__ Loaded load() const { return &fragments[0][lane_index()]; }

  __device__ static void decode(Loaded loaded, int step, Fragment& fragment) {
    const uint4 words = loaded[step * kWarp];
    fragment[0] = words.x, fragment[1] = words.y, fragment[2] = words.z, fragment[3] = words.w;
  }

  __device__ void pack(const SourceMatrix& source, int first_row, int first_column) {
    UNROLLED(step, kSlabSteps) UNROLLED(i, 4) {
      const int row = first_row + feature_of_lane() + (i % 2), column = first_column + column_of(step, i, 0);
      const auto* pairs = reinterpret_cast<const uint32_t*>(source.codes);
      (&fragments[step][lane_index()].x)[i] = row < source.rows && column < source.columns
                                                  ? pairs[(int64_t{row} * source.columns + column) / 2]
                                                  : 0;
    }
  }
};

// A warp for each tile: the grid is slabs x strips.
template <typename Tile>
__global__ void pack_weights(SourceMatrix source, Tile* packed) {
  packed[(int64_t{blockIdx.y} * gridDim.x) + blockIdx.x].pack(source, blockIdx.y * kStripRows,
                                                              blockIdx.x * kSlab);
}

}  // namespace ingot::cuda
