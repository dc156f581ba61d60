// Ops that slide a window over images, which are [batch, height, width, channels]. A sound is an image with a
// height of 1.
#pragma once

#include <array>

#include "ir/op.h"

namespace ingot::op {

// Each list gives the height and then the width. Tap t of window w lies at w * stride - before + t *
// dilation.
struct Window {
  static constexpr std::array kVarying{"size", "stride", "dilation", "before", "after"};
  Shape size;
  Shape stride;
  Shape dilation;
  Shape before;
  Shape after;

  void fields(auto&& field) {
    field("size", size);
    field("stride", stride);
    field("dilation", dilation);
    field("before", before);
    field("after", after);
  }
  int64_t taps() const { return size[0] * size[1]; }
  int64_t place(size_t axis, int64_t window, int64_t tap) const {
    return window * stride[axis] - before[axis] + tap * dilation[axis];
  }
  // The first input's shape, with windows in place of pixels.
  Sizes slide(const Operands& in) const;
};

// patches(x) = [batch, windows down, windows across, size[0] * size[1] * channels], with zeros for padding. A
// convolution is this and a `linear`, and so gets the tuned kernels and quantization.
struct Patches {
  static constexpr const char* kName = "patches";
  static constexpr auto kVarying = Window::kVarying;
  Window window;

  void fields(auto&& field) { window.fields(field); }
  Types infer(const Operands& in) const;
};

// pool(x, taps [size[0], size[1], channels]?) takes each channel's sum or maximum over each window, leaving
// the padding out. A sum with taps is a depthwise convolution.
struct Pool {
  static constexpr const char* kName = "pool";
  static constexpr auto kVarying = Window::kVarying;
  Window window;
  bool maximum = false;

  void fields(auto&& field) {
    window.fields(field);
    field("maximum", maximum);
  }
  Types infer(const Operands& in) const;
};

}  // namespace ingot::op
