// The order of the bits in one block of integer codes, as format.h describes it.
#pragma once

#include <array>

#include "quant/format.h"

namespace ingot {

using BlockCodes = std::array<uint8_t, kBlock>;

inline void pack_block(const BlockCodes& codes, Encoding encoding, std::byte* block) {
  if (encoding == Encoding::kInt8) {
    std::memcpy(block, codes.data(), kBlock);
  } else if (encoding == Encoding::kInt4) {
    for (int i = 0; i < 16; ++i) block[i] = static_cast<std::byte>(codes[i] | codes[i + 16] << 4);
  } else {
    for (int i = 0; i < 24; ++i) {
      const int half = i / 12 * 16, j = i % 12;
      block[i] = static_cast<std::byte>(codes[half + j] | codes[half + 12 + j % 4] >> (j / 4 * 2) << 6);
    }
  }
}

inline int code_in_block(const std::byte* block, Encoding encoding, size_t column) {
  if (encoding == Encoding::kInt8) return static_cast<int>(block[column]);
  const size_t half = column / 16, j = column % 16;
  if (encoding == Encoding::kInt4) return static_cast<int>(block[j] >> (half * 4)) & 15;
  const auto byte = [&](size_t index) { return static_cast<int>(block[half * 12 + index]); };
  return j < 12 ? byte(j) & 63 : byte(j - 12) >> 6 | byte(j - 8) >> 6 << 2 | byte(j - 4) >> 6 << 4;
}

}  // namespace ingot
