// A product with a weight matrix, as matmul.cuh and matvec.cuh take it.
#pragma once

#include "backends/cuda/kernels/schedule.cuh"
#include "backends/cuda/kernels/weights.cuh"

namespace ingot::cuda {

struct Product {
  const void* weights = nullptr;  // strips x slabs of tiles
  int features = 0;               // even
  int strips = 0;                 // a multiple of 8, so that gated results fill whole slabs
  int slabs = 0;
  int tokens = 0;
  Activations x;

  const float* bias = nullptr;
  // The result is `y`, plus a residual that may be `y` itself. Without `y` it is silu(gate) * up, in `next`.
  float* y = nullptr;
  const float* residual = nullptr;
  Activations next;

  // For matmul.
  Schedule schedule;
  float4* shares = nullptr;   // a tile of sums for each block
  uint32_t* ready = nullptr;  // for each warp of each block, whether its share is; zero between kernels

  // For matvec, where an RMS norm takes no kernel of its own. The product before it writes y * gain to
  // `next`, and each token's sum of squares in parts. The product after it divides its sums by their root
  // mean.
  const float* next_gain = nullptr;
  float* next_squares = nullptr;   // [tokens, strips]
  const float* squares = nullptr;  // [tokens, square_parts]
  int square_parts = 0;
  int columns = 0;
  float epsilon = 0;

  // A block's last strips may hang over the end. They repeat the last, and are not stored.
  template <typename Tile>
  __device__ const Tile* tile(int strip, int slab) const {
    return static_cast<const Tile*>(weights) + ((int64_t{min(strip, strips - 1)} * slabs) + slab);
  }
};

}  // namespace ingot::cuda
