// What convolutions and pools share. They work on [batch, pixels..., channels], with up to three axes of
// pixels.
#pragma once

#include "compiler/pt2/ops/op_call.h"

namespace ingot::pt2 {

// Along one axis.
struct Slide {
  Formula size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Formula before;
  Formula after;
  Formula count = 1;  // of windows
};
using Slides = std::vector<Slide>;

// From the arguments "stride", "dilation" and "padding". The counts are the last sizes of the result.
Slides slides_of(const OpCall& call, const Sizes& sizes, const Sizes& default_strides);

// From [batch?, channels, pixels...], and back to that with a batch.
Array channels_last(const Array& x, int64_t pixel_axes);
inline Array channels_first(const Array& x) { return move_axis(x, -1, 1); }

// Each pixel of the result holds a window's pixels, in their order.
Array patches(const Array& x, const Slides& slides);
// The taps are [pixels..., channels], for one or two axes.
Array pool(const Array& x, const Slides& slides, bool maximum, const std::optional<Array>& taps = {});

}  // namespace ingot::pt2
