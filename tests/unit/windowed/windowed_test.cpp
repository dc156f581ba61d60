#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tasks/speech/windowed/alignment.h"
#include "tasks/speech/windowed/stretches.h"
#include "tasks/speech/windowed/token_rules.h"

namespace ingot::windowed {
namespace {

// Ten text tokens, the end token, and from 100 on a hundred timestamps.
constexpr SpecialTokens kIds{.end = 10, .first_timestamp = 100};
using Times = std::vector<std::pair<int64_t, int64_t>>;

std::pair<Times, int64_t> divided(const std::vector<Token>& tokens, int64_t length = 80) {
  const Division division = divide(tokens, kIds, length);
  Times times;
  for (const Stretch& stretch : division.stretches) times.emplace_back(stretch.start, stretch.end);
  return {times, division.covered};
}

TEST(Divide, KeepsEverythingThatIsClosed) {
  EXPECT_EQ(divided({100, 1, 120, 125, 2, 150}), std::pair(Times{{0, 20}, {25, 50}}, int64_t{80}));
  EXPECT_EQ(divided({105, 1, 2}), std::pair(Times{{5, 80}}, int64_t{80}));
  EXPECT_EQ(divided({}), std::pair(Times{}, int64_t{80}));
}

TEST(Divide, LeavesOpenTextToTheNextWindow) {
  EXPECT_EQ(divided({100, 1, 120, 125, 2}), std::pair(Times{{0, 20}}, int64_t{20}));
  EXPECT_EQ(divided({100, 1, 120, 125}), std::pair(Times{{0, 20}}, int64_t{20}));
}

TEST(Divide, AlwaysAdvancesAndNeverPassesTheEnd) {
  EXPECT_EQ(divided({100, 100, 1}).second, 80);
  EXPECT_EQ(divided({100, 1, 190, 190, 2}, 30), std::pair(Times{{0, 30}}, int64_t{30}));
}

// The choice among logits that are all very low but for those given.
Token choose(const std::vector<Token>& generated, const std::map<Token, float>& given,
             int64_t earliest_end = 0) {
  std::vector<float> logits(200, -50);
  for (const auto& [token, logit] : given) logits[token] = logit;
  const Settings settings{.vocabulary = 200, .tokens = kIds, .suppressed = {3}, .latest_first_timestamp = 5};
  TokenRules rules(settings, true, earliest_end);
  for (const Token token : generated) rules.accept(token);
  return Sampler({.temperature = 0, .pooled_from = kIds.first_timestamp}, {}).draw(logits, &rules.allowed());
}

TEST(Filter, KeepsTimestampsInPairsAndInOrder) {
  EXPECT_EQ(choose({}, {{1, 9}, {106, 8}, {105, 1}}), 105);
  EXPECT_EQ(choose({105}, {{3, 9}, {110, 8}, {1, 1}}), 1);
  EXPECT_EQ(choose({105, 1}, {{105, 9}, {106, 1}}), 106);
  EXPECT_EQ(choose({105, 1, 110}, {{1, 9}, {109, 8}, {110, 1}}), 110);
  EXPECT_EQ(choose({105, 1, 110}, {{1, 9}, {10, 8}, {110, 1}}), 10);
}

TEST(Filter, LeavesNoWholeSentenceToTheNextWindow) {
  EXPECT_EQ(choose({105, 1, 110, 112}, {{10, 9}, {2, 1}}, 13), 2);
  EXPECT_EQ(choose({105, 1, 110, 112}, {{10, 9}, {2, 1}}, 12), 10);
  EXPECT_EQ(choose({105}, {{10, 9}, {2, 1}}, 13), 10);
}

TEST(Filter, LetsTimestampsCompeteTogether) {
  EXPECT_EQ(choose({100, 1}, {{2, 1}, {120, 0.5F}}), 2);
  EXPECT_EQ(choose({100, 1}, {{2, 1}, {120, 0.5F}, {121, 0.4F}}), 120);
}

TEST(Filter, SumsAWholeVocabulary) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(5, 3);
  std::vector<float> logits(51865);
  for (float& logit : logits) logit = normal(random);
  logits.back() = 24;
  double sum = 0;
  for (const float logit : logits) sum += std::exp(double{logit});
  EXPECT_NEAR(score_token(logits, 51864, {}), 24 - std::log(sum), 1e-5);
}

TEST(Alignment, FollowsTheAttention) {
  // Token t looks at the positions from starts[t] on, up to the next token's.
  const std::vector<int64_t> starts = {0, 10, 18, 45};
  HeadStates head{.size = 4, .queries = std::vector<float>(16), .keys = std::vector<float>(240)};
  for (int64_t token = 0; token < 4; ++token) head.queries[token * 5] = 20;
  for (int64_t at = 0; at < 60; ++at)
    head.keys[at * 4 + (std::ranges::upper_bound(starts, at) - starts.begin() - 1)] = 1;
  EXPECT_EQ(align_rows({&head, 1}, 0, 4, 60), starts);
  EXPECT_EQ(align_rows({&head, 1}, 0, 4, 1), std::vector<int64_t>(4));
}

}  // namespace
}  // namespace ingot::windowed
