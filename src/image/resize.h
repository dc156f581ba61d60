#pragma once

#include "image/pixels.h"

namespace ingot::image {

// With Pillow's numbers, which checkpoints use.
enum class Filter : uint8_t { kLanczos = 1, kBilinear = 2, kBicubic = 3 };

// Gives the very bytes that Pillow does, which is what models were trained on: one axis after the other, with
// weights of 22 bits, and with a filter that widens as the image shrinks.
Pixels resize(const Pixels& from, Size size, Filter filter);

}  // namespace ingot::image
