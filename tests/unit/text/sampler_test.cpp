#include "text/sampler.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "base/error.h"
#include "base/gumbel.h"
#include "base/numeric.h"

namespace ingot {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Token sample_once(SamplingOptions options, std::vector<float> logits) {
  return Sampler(std::move(options), {}).draw(logits);
}

TEST(Sampler, GreedyTakesTheLowestOfEqualIds) { EXPECT_EQ(sample_once({.temperature = 0}, {1, 5, 5, 2}), 1); }

TEST(Sampler, TinyTemperaturesAreGreedy) {
  EXPECT_EQ(sample_once({.temperature = 1e-42F, .top_p = 0.5F}, {1, 4, 5, -2}), 2);
}

TEST(Sampler, KeepsAllTies) {
  const std::vector<float> logits = {3, 2, 2, 2, 1};
  EXPECT_EQ(Sampler({.top_k = 2}, {}).threshold(logits), 2);
  EXPECT_EQ(Sampler({.top_p = 0.5F}, {}).threshold(logits), 2);
}

TEST(Sampler, DrawsAsDefined) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, 2);
  std::vector<float> logits(5003);
  for (const SamplingOptions& options :
       {SamplingOptions{.seed = 7}, {.temperature = 0.7F, .top_k = 50}, {.temperature = 3, .top_p = 0.9F}}) {
    Sampler sampler(options, {});
    for (uint32_t step = 0; step < 200; ++step) {
      for (float& logit : logits) logit = normal(random);
      const float threshold = sampler.threshold(logits);
      Token expected = -1;
      float best = -kInfinity;
      for (Token id = 0; id < std::ssize(logits); ++id) {
        const float score =
            (logits[id] / options.temperature) + gumbel_noise(sampling_key(options.seed, step), id);
        if (logits[id] < threshold || score <= best) continue;
        best = score;
        expected = id;
      }
      ASSERT_EQ(sampler.draw(logits), expected);
      sampler.record(expected);
    }
  }
}

TEST(Sampler, OnlyTheRepetitionPenaltyCountsThePrompt) {
  Sampler sampler(
      {.repetition_penalty = 2, .presence_penalty = 1, .frequency_penalty = 0.25F, .logit_bias = {{3, 5}}},
      std::vector<Token>{0, 1, 99});
  sampler.record(2);
  sampler.record(2);
  std::vector<float> logits = {4, -4, 4, 4};
  sampler.adjust(logits);
  EXPECT_EQ(logits, (std::vector<float>{2, -8, 0.5F, 9}));
}

TEST(Sampler, NeverPicksAForbiddenToken) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    EXPECT_EQ(sample_once({.top_k = 2, .logit_bias = {{0, -kInfinity}}, .seed = seed}, {9, 0, -kInfinity}),
              1);
  }
}

TEST(Sampler, FailsOnBrokenLogits) {
  for (const size_t at : {0, 17, 39}) {
    std::vector<float> logits(40);
    logits[at] = kNan;
    EXPECT_THROW(sample_once({.temperature = 0}, logits), std::runtime_error);
  }
  EXPECT_THROW(sample_once({}, {0, kInfinity}), std::runtime_error);
  EXPECT_THROW(sample_once({}, {-kInfinity}), std::runtime_error);
}

TEST(Sampler, ExtremePenaltiesStillGiveAToken) {
  const std::vector<Token> prompt = {1, 2};
  std::vector<float> logits = {5, 1, -1};
  EXPECT_EQ(Sampler({.temperature = 1, .repetition_penalty = 1e-40F}, prompt).draw(logits), 1);
  logits = {-5, -2, -2};
  EXPECT_EQ(Sampler({.temperature = 1, .repetition_penalty = 3e38F}, prompt).draw(logits), 0);
}

TEST(Sampler, RefusesOptionsOutOfRange) {
  for (const SamplingOptions& options : {SamplingOptions{.temperature = -1},
                                         {.temperature = kNan},
                                         {.top_k = -1},
                                         {.top_p = 1.5F},
                                         {.min_p = 2},
                                         {.repetition_penalty = 0},
                                         {.presence_penalty = kInfinity},
                                         {.logit_bias = {{-1, 0}}}}) {
    EXPECT_THROW(sample_once(options, {0, 0}), InputError);
  }
}

}  // namespace
}  // namespace ingot
