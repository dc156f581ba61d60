#pragma once

#include "backends/cuda/kernels/tiles.cuh"

namespace ingot::cuda {

struct NormedInput {
  const float* x = nullptr;
  const float* gain = nullptr;  // of an RMS norm; without one, rows are only rounded
  int columns = 0;              // a multiple of 4
  float epsilon = 0;
  Activations result;
};

inline constexpr int kNormThreads = 256;

// Readies the input of a product, a block for each token. A row has at most kQuads x 1024 columns.
template <int kQuads>
__global__ __launch_bounds__(kNormThreads) void normed_input(const __grid_constant__ NormedInput p) {
  __shared__ float warp_squares[kNormThreads / kWarp];
  release_later_kernels();
  const auto column = [](int i) { return 4 * (i * kNormThreads + static_cast<int>(threadIdx.x)); };
  const auto load = [&](const float* row, int i) {
    return column(i) < p.columns ? __ldcg(reinterpret_cast<const float4*>(row + column(i))) : float4{};
  };
  float4 gains[kQuads], values[kQuads];
  UNROLLED(i, kQuads) gains[i] = p.gain != nullptr ? load(p.gain, i) : float4{1, 1, 1, 1};
  await_earlier_kernels();
  UNROLLED(i, kQuads) values[i] = load(p.x + (int64_t{blockIdx.x} * p.columns), i);

  float factor = 1;
  if (p.gain != nullptr) {
    float square = 0;
    for (const float4& v : values) square += (v.x * v.x) + (v.y * v.y) + (v.z * v.z) + (v.w * v.w);
    square = lane_sum(square);
    if (lane_index() == 0) warp_squares[threadIdx.x / kWarp] = square;
    __syncthreads();
    square = 0;
    for (const float part : warp_squares) square += part;
    factor = rsqrtf((square / static_cast<float>(p.columns)) + p.epsilon);
  }
  UNROLLED(i, kQuads) {
    if (column(i) / kSlab * kSlab >= p.columns) break;
    const float4 v = values[i], g = gains[i];
    p.result.store_pair(blockIdx.x, column(i), v.x * factor * g.x, v.y * factor * g.y);
    p.result.store_pair(blockIdx.x, column(i) + 2, v.z * factor * g.z, v.w * factor * g.w);
  }
}

}  // namespace ingot::cuda
