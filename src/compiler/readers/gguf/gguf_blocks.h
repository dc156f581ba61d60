// llama.cpp's quantized types, each of which one of our formats holds exactly.
#pragma once

#include <span>
#include <string_view>

#include "quant/block.h"
#include "quant/packing.h"

namespace ingot {

// The numbers of E2M1 under a power of two.
inline constexpr Format kMxfp4{
    .encoding = Encoding::kInt4,
    .scale_type = ScaleType::kE8M0,
    .table = LevelTable{0, 0.5F, 1, 1.5F, 2, 3, 4, 6, 0, -0.5F, -1, -1.5F, -2, -3, -4, -6}};

struct BlockType {
  std::string_view name;
  int weights;  // in a block
  int bytes;
  Format format;
  // Gives the codes of a block's `index`th run of 32 weights. Sets the factors of their groups, and the scale
  // and offset that the whole block shares.
  BlockCodes (*unpack)(const std::byte* block, int index, Factors& factors);
};

std::span<const BlockType> block_types();

}  // namespace ingot
