#include "compiler/readers/gguf/gguf_blocks.h"

namespace ingot {
namespace {

struct Q8Block {
  uint16_t scale;
  int8_t levels[kBlock];
};

// Q4_K, and Q5_K with a fifth bit between this and the low four.
struct SuperBlockHead {
  uint16_t scale;
  uint16_t minimum;
  uint8_t factors[12];  // of those two, for each group, in 6 bits
};

struct Q2Block {
  uint8_t factors[kSuperBlock / 16];  // of the scale in the low half, and of the minimum in the high one
  uint8_t codes[kSuperBlock / 4];
  uint16_t scale;
  uint16_t minimum;
};

struct Q3Block {
  uint8_t high_bits[kSuperBlock / 8];
  uint8_t low_bits[kSuperBlock / 4];
  uint8_t low_factors[8];   // four bits of each
  uint8_t high_factors[4];  // and two more
  uint16_t scale;
};

struct Iq4Head {
  uint16_t scale;
  uint16_t high_factors;   // two bits of each
  uint8_t low_factors[4];  // and four
};

struct Q6Block {
  uint8_t low_bits[kSuperBlock / 2];
  uint8_t high_bits[kSuperBlock / 4];
  int8_t factors[kSuperBlock / 16];
  uint16_t scale;
};

template <typename T>
T take(const std::byte*& from) {
  from += sizeof(T);
  return load<T>(from - sizeof(T));
}

int bits_of(std::byte byte, int first, int count) {
  return std::to_integer<int>(byte) >> first & ((1 << count) - 1);
}

BlockCodes codes_from(auto code_at) {
  BlockCodes codes;
  for (int i = 0; i < kBlock; ++i) codes[i] = static_cast<uint8_t>(code_at(i));
  return codes;
}

BlockCodes split_nibbles(const std::byte* bytes) {
  return codes_from([=](int i) { return bits_of(bytes[i % 16], i / 16 * 4, 4); });
}

// Q4_0, Q4_1, Q5_0, Q5_1 and IQ4_NL.
template <int Bits, bool HasOffset>
BlockCodes unpack_plain(const std::byte* block, int /*index*/, Factors& factors) {
  factors.shared.scale = from_f16(take<uint16_t>(block));
  if (HasOffset) factors.shared.offset = from_f16(take<uint16_t>(block));
  const uint32_t fifth_bits = Bits == 5 ? take<uint32_t>(block) : 0;
  const BlockCodes low = split_nibbles(block);
  return codes_from([&](int i) { return low[i] | (fifth_bits >> i & 1) << 4; });
}

BlockCodes unpack_q8(const std::byte* block, int /*index*/, Factors& factors) {
  const auto stored = load<Q8Block>(block);
  factors.shared.scale = from_f16(stored.scale);
  return codes_from([&](int i) { return stored.levels[i] + 128; });
}

template <int Bits>
BlockCodes unpack_k(const std::byte* block, int index, Factors& factors) {
  const auto head = take<SuperBlockHead>(block);
  // The first four groups have a byte for each factor, whose top bits belong to the last four.
  const auto factor = [&](int which) {
    const int own = head.factors[which * 4 + index % 4];
    return index < 4 ? own & 63 : (own >> 6 << 4) | (head.factors[index + 4] >> (which * 4) & 15);
  };
  factors.shared = {from_f16(head.scale), -from_f16(head.minimum)};
  factors.scales[index] = factor(0);
  factors.offsets[index] = factor(1);
  const std::byte* low_bits = block + (Bits == 5 ? kBlock : 0) + ptrdiff_t{index} / 2 * kBlock;
  return codes_from([&](int i) {
    return bits_of(low_bits[i], index % 2 * 4, 4) | (Bits == 5 ? bits_of(block[i], index, 1) << 4 : 0);
  });
}

BlockCodes unpack_q6(const std::byte* block, int index, Factors& factors) {
  const auto stored = load<Q6Block>(block);
  const int half = index / 4, quarter = index % 4;
  factors.shared.scale = from_f16(stored.scale);
  for (const int at : {2 * index, 2 * index + 1}) factors.scales[at] = int{stored.factors[at]};
  return codes_from([&](int i) {
    const int low = stored.low_bits[half * 64 + quarter % 2 * kBlock + i] >> (quarter / 2 * 4) & 15;
    return (stored.high_bits[half * kBlock + i] >> (quarter * 2) & 3) << 4 | low;
  });
}

BlockCodes unpack_q2(const std::byte* block, int index, Factors& factors) {
  const auto stored = load<Q2Block>(block);
  factors.shared = {from_f16(stored.scale), -from_f16(stored.minimum)};
  for (const int at : {2 * index, 2 * index + 1}) {
    factors.scales[at] = stored.factors[at] & 15;
    factors.offsets[at] = stored.factors[at] >> 4;
  }
  return codes_from([&](int i) { return stored.codes[index / 4 * kBlock + i] >> (index % 4 * 2) & 3; });
}

BlockCodes unpack_q3(const std::byte* block, int index, Factors& factors) {
  const auto stored = load<Q3Block>(block);
  factors.shared.scale = from_f16(stored.scale);
  for (const int at : {2 * index, 2 * index + 1}) {
    const int low = stored.low_factors[at % 8] >> (at / 8 * 4) & 15;
    factors.scales[at] = ((stored.high_factors[at % 4] >> (at / 4 * 2) & 3) << 4 | low) - 32;
  }
  return codes_from([&](int i) {
    return (stored.high_bits[i] >> index & 1) << 2 |
           (stored.low_bits[index / 4 * kBlock + i] >> (index % 4 * 2) & 3);
  });
}

BlockCodes unpack_iq4_xs(const std::byte* block, int index, Factors& factors) {
  const auto head = take<Iq4Head>(block);
  const int low = head.low_factors[index / 2] >> (index % 2 * 4) & 15;
  factors.shared.scale = from_f16(head.scale);
  factors.scales[index] = ((head.high_factors >> (index * 2) & 3) << 4 | low) - 32;
  return split_nibbles(block + ptrdiff_t{index} * kBlock / 2);
}

BlockCodes unpack_mxfp4(const std::byte* block, int /*index*/, Factors& factors) {
  factors.shared.scale = std::bit_cast<float>(std::to_integer<uint32_t>(*block) << 23);
  return split_nibbles(block + 1);
}

constexpr LevelTable kIq4Levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

using enum Encoding;
constexpr ScaleType kSuper = ScaleType::kFactors;

constexpr BlockType kBlockTypes[] = {
    {"Q4_0", kBlock, 18, {kInt4}, unpack_plain<4, false>},
    {"Q4_1", kBlock, 20, {kInt4, 32, true}, unpack_plain<4, true>},
    {"Q5_0", kBlock, 22, {kInt5}, unpack_plain<5, false>},
    {"Q5_1", kBlock, 24, {kInt5, 32, true}, unpack_plain<5, true>},
    {"Q8_0", kBlock, 34, {kInt8}, unpack_q8},
    {"IQ4_NL", kBlock, 18, {.encoding = kInt4, .table = kIq4Levels}, unpack_plain<4, false>},
    {"MXFP4", kBlock, 17, kMxfp4, unpack_mxfp4},
    {"IQ4_XS", kSuperBlock, 136, {kInt4, 32, false, kSuper, kIq4Levels}, unpack_iq4_xs},
    {"Q2_K", kSuperBlock, 84, {kInt2, 16, true, kSuper}, unpack_q2},
    {"Q3_K", kSuperBlock, 110, {kInt3, 16, false, kSuper}, unpack_q3},
    {"Q4_K", kSuperBlock, 144, {kInt4, 32, true, kSuper}, unpack_k<4>},
    {"Q5_K", kSuperBlock, 176, {kInt5, 32, true, kSuper}, unpack_k<5>},
    {"Q6_K", kSuperBlock, 210, {kInt6, 16, false, kSuper}, unpack_q6},
};

}  // namespace

std::span<const BlockType> block_types() { return kBlockTypes; }

}  // namespace ingot
