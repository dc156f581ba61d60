// Convolutions over channels-last activations, from weights in PyTorch's channels-first order.
#pragma once

#include <functional>

#include "compiler/nn/builder.h"

namespace ingot::nn {

// A linear layer whose weight is stored in another shape or order, such as a 1x1 convolution's.
struct Rearrangement {
  Shape shape;  // as stored
  bool bias = false;
  int64_t parts = 1;  // the rows are cut into so many, of which `part` is used
  int64_t part = 0;
  std::function<int64_t(int64_t)> column;  // the stored column of each of ours, if they differ
};
Array rearranged_linear(const Scope& scope, Array x, const Rearrangement& how);

// 3x3 with stride 2 over [time, across, channels or 1], each channel on its own.
Array halving_conv2d(const Scope& scope, Array x, int64_t channels);

// Over [time, channels], each channel on its own, with the BatchNorm after it folded in.
Array normed_conv1d(const Scope& scope, const Scope& norm, Array x, int64_t size, bool bias);

}  // namespace ingot::nn
