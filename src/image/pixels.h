#pragma once

#include <cstdint>
#include <vector>

namespace ingot::image {

inline constexpr int64_t kChannels = 3;

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  int64_t area() const { return width * height; }
  bool operator==(const Size&) const = default;
};

// Leaves new bytes as they are, so that the threads that fill them are also those that wait for their pages.
template <typename T>
struct Unfilled : std::allocator<T> {
  void construct(T* /*place*/) {}
};
using PixelBytes = std::vector<uint8_t, Unfilled<uint8_t>>;

// Red, green and blue in a byte each, by rows from the top.
struct Pixels {
  Pixels() = default;
  explicit Pixels(Size extent) : size(extent), bytes(extent.area() * kChannels) {}

  uint8_t* at(int64_t x, int64_t y) { return bytes.data() + (y * size.width + x) * kChannels; }
  const uint8_t* at(int64_t x, int64_t y) const { return bytes.data() + (y * size.width + x) * kChannels; }

  Size size;
  PixelBytes bytes;
};

}  // namespace ingot::image
