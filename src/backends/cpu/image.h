#pragma once

#include "ir/ops/image.h"
#include "runtime/host_backend.h"

namespace ingot::cpu {

// The windows of an image, counted in row-major order.
class Windows {
 public:
  Windows(const Tensor& image, op::Window window, const Shape& result)
      : image_(floats(image)),
        shape_(image.shape),
        window_(std::move(window)),
        down_(result[1]),
        across_(result[2]) {}

  // Calls body(tap, pixel, count) for runs of taps whose pixels lie side by side. Padding has a null pixel.
  void for_taps(int64_t index, auto body) const {
    const int64_t width = window_.size[1], left = window_.place(1, index % across_, 0);
    const bool is_whole = window_.dilation[1] == 1 && left >= 0 && left + width <= shape_[2];
    const float* image = image_ + index / (down_ * across_) * shape_[1] * shape_[2] * shape_[3];
    int64_t y = window_.place(0, index / across_ % down_, 0);
    for (int64_t row = 0; row < window_.size[0]; ++row, y += window_.dilation[0]) {
      const int64_t count = is_whole ? width : 1;
      for (int64_t tap = 0, x = left; tap < width; tap += count, x += window_.dilation[1]) {
        const bool inside = y >= 0 && y < shape_[1] && x >= 0 && x < shape_[2];
        body(row * width + tap, inside ? image + (y * shape_[2] + x) * shape_[3] : nullptr, count);
      }
    }
  }

  void copy_patch(int64_t index, float* to) const {
    for_taps(index, [&, channels = shape_[3]](int64_t tap, const float* pixel, int64_t count) {
      if (pixel != nullptr) {
        std::copy_n(pixel, count * channels, to + tap * channels);
      } else {
        std::fill_n(to + tap * channels, count * channels, 0.0F);
      }
    });
  }

 private:
  const float* image_;
  Shape shape_;
  op::Window window_;
  int64_t down_, across_;
};

}  // namespace ingot::cpu
