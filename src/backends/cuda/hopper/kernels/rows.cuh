// Rows of weights into tiles, and out again.
#pragma once

#include "backends/cuda/hopper/kernels/tiles.cuh"

namespace ingot::gpu::hopper {

// A block for each strip, with a warp for each of its rows.
template <typename Tile>
__device__ void pack_strip(const Repacking& p) {
  __shared__ float lifts[kStripRows];
  await_earlier_kernels();
  const auto place = [&](int row, int column) -> int64_t {
    row += blockIdx.x * kStripRows;
    return row < p.rows && column < p.columns ? (int64_t{row} * p.columns) + column : -1;
  };
  const auto levels_at = [&](int row, int column) {
    const int64_t at = place(row, column);
    return at < 0 ? float2{} : *reinterpret_cast<const float2*>(p.levels + at);
  };
  const auto grid_at = [&](int row, int column) {
    const int64_t at = place(row, column);
    return Tile::kGroups == 0 ? float2{1, 0}
           : at < 0           ? float2{}
                              : reinterpret_cast<const float2*>(p.grids)[at / 16];
  };

  const int warp = warp_index();
  float size = 0, square = 0;
#pragma unroll 4
  for (int column = 2 * lane_index(); column < p.columns; column += 2 * kWarp) {
    const float2 levels = levels_at(warp, column), grid = grid_at(warp, column);
    for (const float level : {levels.x, levels.y}) {
      const float weight = fmaf(level, grid.x, grid.y);
      size = fmaxf(size, Tile::size_of(level, grid, warp % 2));
      square += weight * weight;
    }
  }
  const float lift = Tile::lift_for(largest_in_warp(size)), length = sqrtf(lane_sum(square)) + 0x1p-50F;
  if (lane_index() == 0) {
    lifts[warp] = lift;
    p.factors[(blockIdx.x * kStripRows) + warp] = Tile::factor_of(lift, warp % 2);
    atomicMax(reinterpret_cast<uint32_t*>(p.longest_row), __float_as_uint(length));
  }
  __syncthreads();

  const int first = feature_of_lane();
  for (int slab = warp; slab < p.slabs; slab += kStripRows) {
    const int start = slab * Tile::kColumns;
    static_cast<Tile*>(p.tiles)[(int64_t{blockIdx.x} * p.slabs) + slab].pack(
        [&](int row, int column) { return levels_at(first + row, start + column); },
        [&](int row, int column) { return grid_at(first + row, start + column); },
        {lifts[first], lifts[first + 1]});
  }
}

// A block for each token. A thread stands in for one of the four lanes that have the row in one tile.
template <typename Tile>
__device__ void embed_row(const Embedding& p) {
  release_later_kernels();
  await_earlier_kernels();
  const auto id = static_cast<uint32_t>(p.ids[blockIdx.x]);
  const bool exists = id < p.weights.features;
  const int feature = exists ? id : 0, lane = (feature % kStripRows / 2 * 4) + (threadIdx.x % 4);
  const float factor = p.weights.factors[feature];
  for (int slab = threadIdx.x / 4; slab < p.weights.slabs; slab += blockDim.x / 4) {
    const typename Tile::Loaded loaded = tile_at<Tile>(p.weights, 0, feature / kStripRows, slab)->load(lane);
    UNROLLED(pair, Tile::kColumns / 8) {
      const int column = (slab * Tile::kColumns) + Tile::column_of(lane, pair);
      const float2 two =
          feature % 2 == 0 ? Tile::decode_exactly(loaded, pair, 0) : Tile::decode_exactly(loaded, pair, 1);
      if (column < p.y.columns)
        store_pair(p.y, blockIdx.x, column, exists ? float2{two.x * factor, two.y * factor} : float2{});
    }
  }
}

}  // namespace ingot::gpu::hopper
