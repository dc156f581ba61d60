// The order of the bits in a block of 32 quantized codes, which takes a word of four bytes for each bit of a
// code. Four neighbouring codes, a quad, always lie in the same bits of a word's four bytes, so a kernel gets
// them with a shift and a mask.
//
// A code is cut into fields of 8, 4, 2 and 1 bits, as its width is a sum of those, with its lowest bits in
// the widest field. A field of w bits takes w words, and has quad q in its word q % w, from bit q / w * w on.
//
// Six bits are the exception. Sixteen codes take three words, of which word q has quad q in its low six bits,
// and above them the bits 2q and 2q + 1 of the fourth quad.
#pragma once

#include <array>

#include "quant/format.h"

namespace ingot {

using BlockCodes = std::array<uint8_t, kBlock>;

// Calls visit(word, shift, width, lowest) for each run of a quad's bits: `width` bits of each code, from its
// bit `lowest` on, lie at `shift` in the bytes of `word`.
inline void for_each_field(int bits, int quad, auto visit) {
  if (bits == 6) {
    if (quad % 4 < 3) return visit(quad / 4 * 3 + quad % 4, 0, 6, 0);
    for (int word = 0; word < 3; ++word) visit(quad / 4 * 3 + word, 6, 2, 2 * word);
    return;
  }
  for (int width = 8, taken = 0; taken < bits; taken += bits & width, width /= 2) {
    if ((bits & width) != 0) visit(taken + (quad & (width - 1)), quad & -width, width, taken);
  }
}

// The low `width` bits of four bytes.
constexpr uint32_t field_mask(int width) { return ((1U << width) - 1) * 0x01010101U; }

inline void pack_block(const BlockCodes& codes, Encoding encoding, std::byte* block) {
  using Words = std::array<uint32_t, kBlock / 4>;
  const int bits = Format{encoding}.bits();
  const auto quads = std::bit_cast<Words>(codes);
  Words words{};
  for (int quad = 0; quad < kBlock / 4; ++quad) {
    for_each_field(bits, quad, [&](int word, int shift, int width, int lowest) {
      words[word] |= (quads[quad] >> lowest & field_mask(width)) << shift;
    });
  }
  std::memcpy(block, words.data(), bits * sizeof(uint32_t));
}

inline BlockCodes unpack_block(const std::byte* block, Encoding encoding) {
  const int bits = Format{encoding}.bits();
  std::array<uint32_t, kBlock / 4> quads{};
  for (int quad = 0; quad < kBlock / 4; ++quad) {
    for_each_field(bits, quad, [&](int word, int shift, int width, int lowest) {
      quads[quad] |= (load<uint32_t>(block + word * sizeof(uint32_t)) >> shift & field_mask(width)) << lowest;
    });
  }
  return std::bit_cast<BlockCodes>(quads);
}

}  // namespace ingot
