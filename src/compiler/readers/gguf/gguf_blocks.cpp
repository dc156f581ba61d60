#include "compiler/readers/gguf/gguf_blocks.h"

namespace ingot {
namespace {

constexpr int kSuperBlock = 256;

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

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <int Bits, bool HasOffset>
WeightGroup unpack_plain(const std::byte* block, int /*index*/) {
  WeightGroup group;
  group.scales.fill(from_f16(take<uint16_t>(block)));
  if (HasOffset) group.offsets.fill(from_f16(take<uint16_t>(block)));
  const uint32_t fifth_bits = Bits == 5 ? take<uint32_t>(block) : 0;
  for (int i = 0; i < kBlock; ++i) {
    const int code = bits_of(block[i % 16], i / 16 * 4, 4) | static_cast<int>(fifth_bits >> i & 1) << 4;
    group.levels[i] = static_cast<int8_t>(code - (HasOffset ? 0 : 1 << (Bits - 1)));
  }
  return group;
}

WeightGroup unpack_q8(const std::byte* block, int /*index*/) {
  const auto stored = load<Q8Block>(block);
  return {std::to_array(stored.levels), {from_f16(stored.scale), from_f16(stored.scale)}};
}

template <int Bits>
WeightGroup unpack_k(const std::byte* block, int index) {
  const auto head = take<SuperBlockHead>(block);
  // The first four groups have a byte for each factor, whose top bits belong to the last four.
  const auto factor = [&](int which) {
    const int own = head.factors[which * 4 + index % 4];
    return static_cast<float>(index < 4 ? own & 63
                                        : (own >> 6 << 4) | (head.factors[index + 4] >> (which * 4) & 15));
  };
  WeightGroup group;
  group.offsets.fill(-from_f16(head.minimum) * factor(1));
  group.scales.fill(from_f16(head.scale) * factor(0));
  const std::byte* low_bits = block + (Bits == 5 ? kBlock : 0) + ptrdiff_t{index} / 2 * kBlock;
  for (int i = 0; i < kBlock; ++i) {
    const int fifth_bit = Bits == 5 ? bits_of(block[i], index, 1) : 0;
    group.levels[i] = static_cast<int8_t>(bits_of(low_bits[i], index % 2 * 4, 4) | fifth_bit << 4);
  }
  return group;
}

WeightGroup unpack_q6(const std::byte* block, int index) {
  const auto stored = load<Q6Block>(block);
  const int half = index / 4, quarter = index % 4;
  WeightGroup group;
  for (int i = 0; i < 2; ++i)
    group.scales[i] = from_f16(stored.scale) * static_cast<float>(stored.factors[index * 2 + i]);
  for (int i = 0; i < kBlock; ++i) {
    const int low = stored.low_bits[half * 64 + quarter % 2 * kBlock + i] >> (quarter / 2 * 4) & 15;
    const int high = stored.high_bits[half * kBlock + i] >> (quarter * 2) & 3;
    group.levels[i] = static_cast<int8_t>((high << 4 | low) - 32);
  }
  return group;
}

WeightGroup unpack_q2(const std::byte* block, int index) {
  const auto stored = load<Q2Block>(block);
  WeightGroup group;
  for (int half = 0; half < 2; ++half) {
    const int factors = stored.factors[index * 2 + half];
    group.scales[half] = from_f16(stored.scale) * static_cast<float>(factors & 15);
    group.offsets[half] = -from_f16(stored.minimum) * static_cast<float>(factors >> 4);
  }
  for (int i = 0; i < kBlock; ++i)
    group.levels[i] = static_cast<int8_t>(stored.codes[index / 4 * kBlock + i] >> (index % 4 * 2) & 3);
  return group;
}

WeightGroup unpack_q3(const std::byte* block, int index) {
  const auto stored = load<Q3Block>(block);
  WeightGroup group;
  for (int half = 0; half < 2; ++half) {
    const int at = index * 2 + half;
    const int low = stored.low_factors[at % 8] >> (at / 8 * 4) & 15;
    const int high = stored.high_factors[at % 4] >> (at / 4 * 2) & 3;
    group.scales[half] = from_f16(stored.scale) * static_cast<float>((high << 4 | low) - 32);
  }
  for (int i = 0; i < kBlock; ++i) {
    const int low = stored.low_bits[index / 4 * kBlock + i] >> (index % 4 * 2) & 3;
    group.levels[i] = static_cast<int8_t>(((stored.high_bits[i] >> index & 1) << 2 | low) - 4);
  }
  return group;
}

WeightGroup table_group(const std::byte* codes, float scale) {
  WeightGroup group{.scales = {scale, scale}};
  for (int i = 0; i < kBlock; ++i)
    group.levels[i] = static_cast<int8_t>(bits_of(codes[i % 16], i / 16 * 4, 4));
  return group;
}

WeightGroup unpack_iq4_nl(const std::byte* block, int /*index*/) {
  return table_group(block + sizeof(uint16_t), from_f16(load<uint16_t>(block)));
}

WeightGroup unpack_iq4_xs(const std::byte* block, int index) {
  const auto head = take<Iq4Head>(block);
  const int low = head.low_factors[index / 2] >> (index % 2 * 4) & 15,
            high = head.high_factors >> (index * 2) & 3;
  return table_group(block + ptrdiff_t{index} * kBlock / 2,
                     from_f16(head.scale) * static_cast<float>((high << 4 | low) - 32));
}

WeightGroup unpack_mxfp4(const std::byte* block, int /*index*/) {
  return table_group(block + 1, std::bit_cast<float>(std::to_integer<uint32_t>(*block) << 23));
}

constexpr Format kIq4{
    .encoding = Encoding::kInt4,
    .table = LevelTable{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}};
// The numbers of E2M1.
constexpr Format kMxfp4{
    .encoding = Encoding::kInt4,
    .scale_type = ScaleType::kE8M0,
    .table = LevelTable{0, 0.5F, 1, 1.5F, 2, 3, 4, 6, 0, -0.5F, -1, -1.5F, -2, -3, -4, -6}};

constexpr Format symmetric(Encoding encoding) { return {encoding}; }
constexpr Format with_offsets(Encoding encoding) { return {.encoding = encoding, .offsets = true}; }

using enum Encoding;
using enum Loss;

constexpr BlockType kBlockTypes[] = {
    {"Q4_0", kBlock, 18, symmetric(kInt4), kNothing, unpack_plain<4, false>},
    {"Q4_1", kBlock, 20, with_offsets(kInt4), kNothing, unpack_plain<4, true>},
    {"Q5_0", kBlock, 22, symmetric(kInt5), kNothing, unpack_plain<5, false>},
    {"Q5_1", kBlock, 24, with_offsets(kInt5), kNothing, unpack_plain<5, true>},
    {"Q8_0", kBlock, 34, symmetric(kInt8), kNothing, unpack_q8},
    {"IQ4_NL", kBlock, 18, kIq4, kNothing, unpack_iq4_nl},
    {"MXFP4", kBlock, 17, kMxfp4, kNothing, unpack_mxfp4},
    {"IQ4_XS", kSuperBlock, 136, kIq4, kScalesRounded, unpack_iq4_xs},
    {"Q2_K", kSuperBlock, 84, {kInt2, 16, true}, kScalesRounded, unpack_q2},
    {"Q3_K", kSuperBlock, 110, {kInt3, 16}, kScalesRounded, unpack_q3},
    {"Q4_K", kSuperBlock, 144, with_offsets(kInt4), kScalesRounded, unpack_k<4>},
    {"Q5_K", kSuperBlock, 176, with_offsets(kInt5), kScalesRounded, unpack_k<5>},
    // The integer kernels need groups of 32, and files of every fast type have some of these.
    {"Q6_K", kSuperBlock, 210, symmetric(kInt8), kRequantized, unpack_q6},
};

}  // namespace

std::span<const BlockType> block_types() { return kBlockTypes; }

}  // namespace ingot
