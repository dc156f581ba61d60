// The two ops that a Conformer adds to a transformer. Each takes one whole sequence, and keeps no state.
#pragma once

#include "ir/ops/shape.h"

namespace ingot::op {

// depthwise(x [time, across, channels or 1], taps [size_time * size_across * channels], bias [channels])
// convolves each channel on its own. Sizes are odd, and half of each pads both ends with zeros.
struct Depthwise {
  static constexpr const char* kName = "depthwise";
  int size_time = 1;
  int size_across = 1;
  int stride = 1;

  void fields(auto&& field) {
    field("size_time", size_time);
    field("size_across", size_across);
    field("stride", stride);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(3);
    const std::vector<Dim>& x = in.tensor(0).shape;
    const int64_t channels = in.width(2);
    if (x.size() != 3 || !x[1].is_constant() || (in.width(0) != channels && in.width(0) != 1)) {
      refuse("expected [time, a fixed size, {} or 1] as input 0", channels);
    }
    if (size_time % 2 != 1 || size_across % 2 != 1) refuse("expected odd sizes");
    const Dim time = window_count(x[0], size_time, stride, size_time - 1);
    const Dim across = window_count(x[1], size_across, stride, size_across - 1);
    in.expect(1, {channels * size_time * size_across});
    in.expect(2, {channels});
    return {{DType::kF32, {time, across, channels}}};
  }
};

// relative_attention(q, k, v, r, content_bias, position_bias) is unmasked attention with
//   score(i, j) = scale * ((q[i] + content_bias) . k[j] + (q[i] + position_bias) . r[middle + i - j])
// in each head. q, k and v are [time, width], the biases [width], and r has a row for each offset, with
// offset 0 in the middle; offsets beyond its ends take the row at that end.
struct RelativeAttention {
  static constexpr const char* kName = "relative_attention";
  enum Input : uint8_t { kQ, kK, kV, kR, kContentBias, kPositionBias, kInputs };
  int head_size = 0;
  float scale = 1;

  void fields(auto&& field) {
    field("head_size", head_size);
    field("scale", scale);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(kInputs);
    const int64_t width = in.width(kQ);
    if (head_size < 4 || head_size > 256 || head_size % 4 != 0 || width % head_size != 0) {
      refuse("expected a head size that divides {}, is a multiple of 4 and is at most 256", width);
    }
    for (const Input input : {kQ, kK, kV}) in.expect(input, {in.tensor(kQ).shape[0], width});
    for (const Input input : {kContentBias, kPositionBias}) in.expect(input, {width});
    const Dim& offsets = in.shape(kR)[0];
    in.expect(kR, {offsets, width});
    if (offsets == 0) refuse("r needs at least one row");
    return {in.tensor(kQ)};
  }
};

}  // namespace ingot::op
