#include "base/numeric.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "base/gumbel.h"

namespace ingot {
namespace {

// The compiler's _Float16 is the reference.
uint16_t compiler_f16(float value) { return std::bit_cast<uint16_t>(static_cast<_Float16>(value)); }

TEST(Half, EveryValueWidensAsTheCompilerDoesIt) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto expected = static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
    const float found = from_f16(static_cast<uint16_t>(bits));
    if (std::isnan(expected)) {
      ASSERT_TRUE(std::isnan(found)) << bits;
    } else {
      ASSERT_EQ(std::bit_cast<uint32_t>(found), std::bit_cast<uint32_t>(expected)) << bits;
    }
  }
}

TEST(Half, EveryTieAndItsNeighboursRoundAsTheCompilerDoesIt) {
  for (uint32_t tie = 0x1000; tie < 0x7f800000; tie += 0x1000) {
    for (const uint32_t bits : {tie - 1, tie, tie + 1, tie | 0x80000000}) {
      ASSERT_EQ(to_f16(std::bit_cast<float>(bits)), compiler_f16(std::bit_cast<float>(bits))) << bits;
    }
  }
  EXPECT_TRUE(std::isnan(from_f16(to_f16(NAN))));
}

TEST(Bfloat, RoundsTiesToEvenAndKeepsNan) {
  EXPECT_EQ(from_bf16(to_bf16(257)), 256);
  EXPECT_EQ(from_bf16(to_bf16(257.01F)), 258);
  EXPECT_EQ(from_bf16(to_bf16(-259)), -260);
  EXPECT_TRUE(std::isnan(from_bf16(to_bf16(std::bit_cast<float>(0x7f800001)))));
}

TEST(Rounding, GoesUpToAMultiple) {
  EXPECT_EQ(ceil_div(33, 32), 2);
  EXPECT_EQ(round_up(0, 32), 0);
  EXPECT_EQ(round_up(32, 32), 32);
  EXPECT_EQ(round_up(33, 32), 64);
}

TEST(Gumbel, NoiseIsFinite) {
  EXPECT_NEAR(gumbel_from_bits(0), -2.81, 0.01);
  EXPECT_NEAR(gumbel_from_bits((1U << 23) - 1), 16.64, 0.01);
}

TEST(Gumbel, TheGreatestNoisyLogitFollowsTheSoftmax) {
  constexpr std::array kProbabilities = {0.6F, 0.25F, 0.1F, 0.05F};
  constexpr uint32_t kDraws = 100'000;
  std::array<double, kProbabilities.size()> counts{};
  for (uint32_t step = 0; step < kDraws; ++step) {
    const auto score = [&](uint32_t id) {
      return std::log(kProbabilities[id]) + gumbel_noise(sampling_key(7, step), id);
    };
    uint32_t best = 0;
    for (uint32_t id = 1; id < counts.size(); ++id) best = score(id) > score(best) ? id : best;
    ++counts[best];
  }
  for (size_t id = 0; id < counts.size(); ++id) {
    const double p = kProbabilities[id];
    EXPECT_NEAR(counts[id] / kDraws, p, 4 * std::sqrt(p * (1 - p) / kDraws));
  }
}

}  // namespace
}  // namespace ingot
