// llama.cpp's quantized types, as runs of 32 weights that can be compared with our groups.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "quant/format.h"

namespace ingot {

// weight = level * scale + offset. For a type with a table, the levels are places in that.
struct WeightGroup {
  std::array<int8_t, kBlock> levels{};
  std::array<float, 2> scales{};  // for each half
  std::array<float, 2> offsets{};
};

// What is lost by storing a type in the nearest of our formats.
enum class Loss : uint8_t { kNothing, kScalesRounded, kRequantized };

struct BlockType {
  std::string_view name;
  int weights;  // in a block
  int bytes;
  Format nearest;
  Loss loss;
  // Gives the `index`th group of a block.
  WeightGroup (*unpack)(const std::byte* block, int index);
};

std::span<const BlockType> block_types();

}  // namespace ingot
