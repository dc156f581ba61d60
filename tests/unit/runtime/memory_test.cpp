#include <gtest/gtest.h>

#include <random>

#include "ir/ops/mixture.h"
#include "runtime/memory_need.h"
#include "runtime/memory_plan.h"
#include "runtime/page_pool.h"
#include "runtime/plan.h"

namespace ingot {
namespace {

TEST(MemoryPlan, BlocksThatAreNeededAtOnceNeverOverlap) {
  std::mt19937 random(1);
  std::vector<Lifetime> blocks;
  blocks.reserve(600);
  for (size_t i = 0; i < 600; ++i)
    blocks.push_back({static_cast<int64_t>(1 + random() % 5000), i / 2, i / 2 + random() % 12});
  const MemoryPlan plan = plan_memory(blocks);
  for (size_t a = 0; a < blocks.size(); ++a) {
    ASSERT_EQ(plan.offsets[a] % kTensorAlignment, 0);
    ASSERT_LE(plan.offsets[a] + blocks[a].bytes, plan.bytes);
    for (size_t b = a + 1; b < blocks.size() && blocks[b].first_step <= blocks[a].last_step; ++b) {
      ASSERT_TRUE(plan.offsets[a] + blocks[a].bytes <= plan.offsets[b] ||
                  plan.offsets[b] + blocks[b].bytes <= plan.offsets[a])
          << a << " and " << b;
    }
  }
}

TEST(MemoryPlan, AChainNeedsRoomForTwoBlocks) {
  std::vector<Lifetime> chain;
  chain.reserve(50);
  for (size_t step = 0; step < 50; ++step) chain.push_back({1024, step, step + 1});
  EXPECT_EQ(plan_memory(chain).bytes, 2048);
}

TEST(MemoryNeed, CountsEachVisitToAnExpert) {
  constexpr int64_t kTokens = 512, kWidth = 64, kHidden = 32, kExperts = 16;
  const auto working_bytes = [&](int chosen) {
    Module module;
    Function function;
    const auto matrix = [&](int64_t rows, int64_t columns) {
      module.weights.push_back({"experts", {rows, columns}, Packing{.rows = rows, .columns = columns}});
      return use_weight(module, function, static_cast<int>(module.weights.size()) - 1);
    };
    const Dim tokens = add_symbol(function, "tokens", kTokens);
    append(module, function, op::Mixture{},
           {add_input(function, "x", {DType::kF32, {tokens, kWidth}}),
            add_input(function, "experts", {DType::kI32, {tokens, chosen}}),
            add_input(function, "weights", {DType::kF32, {tokens, chosen}}),
            matrix(kExperts * 2 * kHidden, kWidth), matrix(kExperts * kWidth, kHidden)});
    return memory_need(module, {}, function, std::array{kTokens}).working;
  };
  // What the CPU's kernel keeps for seven more visits of each token.
  EXPECT_GE(working_bytes(8) - working_bytes(1), 7 * kTokens * (2 * kWidth + kHidden) * kElementBytes);
}

TEST(PagePool, ReservesAllOrNothing) {
  PagePool pool(3);
  PageTable first, second;
  ASSERT_TRUE(pool.reserve(first, kPageTokens + 1));
  EXPECT_EQ(first.pages, (std::vector{0, 1}));
  EXPECT_FALSE(pool.reserve(second, kPageTokens + 1));
  EXPECT_TRUE(second.pages.empty());
  first.length = kPageTokens + 1;
  ASSERT_TRUE(pool.reserve(first, kPageTokens - 1));
  EXPECT_EQ(pool.free_pages(), 1);
}

TEST(PagePool, TakesPagesBackFromBothEnds) {
  PagePool pool(4);
  PageTable table;
  ASSERT_TRUE(pool.reserve(table, 4 * kPageTokens));
  table.length = 4 * kPageTokens;
  pool.forget_before(table, 2 * kPageTokens - 1);
  pool.truncate(table, 2 * kPageTokens + 1);
  EXPECT_EQ(table.first_page, 1);
  EXPECT_EQ(table.pages, (std::vector{1, 2}));
  EXPECT_EQ(pool.free_pages(), 2);
  pool.truncate(table, 0);
  EXPECT_EQ(table.first_page, 0);
  EXPECT_EQ(pool.free_pages(), 4);
}

TEST(PagePool, AForgottenPageCanBeSharedUntilItIsHandedOutAgain) {
  PagePool pool(8, 0, 3);
  PageTable table, other;
  ASSERT_TRUE(pool.reserve(table, 3 * kPageTokens));
  table.length = 3 * kPageTokens;
  pool.forget_before(table, 2 * kPageTokens);
  ASSERT_TRUE(pool.can_share(table, 0, kPageTokens + 1));
  PageTable shared = pool.share(table, kPageTokens, kPageTokens + 1);
  EXPECT_EQ(shared.pages, std::vector{1});
  EXPECT_EQ(pool.free_pages(), 6);
  EXPECT_TRUE(pool.can_share(shared, 0, kPageTokens));

  ASSERT_TRUE(pool.reserve(other, 3 * kPageTokens));
  EXPECT_TRUE(pool.can_share(table, 0, kPageTokens));
  ASSERT_TRUE(pool.reserve(other, 4 * kPageTokens));
  EXPECT_EQ(other.pages, (std::vector{3, 4, 5, 0}));
  EXPECT_FALSE(pool.can_share(table, 0, kPageTokens));
  EXPECT_FALSE(pool.can_share(shared, 0, kPageTokens));
  EXPECT_TRUE(pool.can_share(table, kPageTokens, table.length));
  pool.spoil(shared);
  EXPECT_FALSE(pool.can_share(table, kPageTokens, table.length));
}

TEST(Batch, RowsFindTheirSequencesAndPages) {
  const PageTable slid{.length = 2 * kPageTokens, .first_page = 1, .pages = {7, 3}};
  const PageTable fresh{.pages = {5}};
  const Batch batch = {{1, {&slid}}, {4, {&fresh}}};
  EXPECT_EQ(shape_of(batch), (BatchShape{.sequences = 2,
                                         .rows = 5,
                                         .longest_run = 4,
                                         .leading_singles = 1,
                                         .key_bounds = {4 * kPageTokens}}));
  std::vector<int32_t> words;
  encode(batch, words);
  const BatchView view(words.data(), shape_of(batch), 0);
  EXPECT_EQ(view.sequence_of_row(0).position, 2 * kPageTokens);
  EXPECT_EQ(view.page(view.sequence(0), kPageTokens), 7);
  EXPECT_EQ(view.page(view.sequence(0), 2 * kPageTokens), 3);
  EXPECT_EQ(view.sequence_of_row(4).first_row, 1);
  EXPECT_EQ(view.page(view.sequence_of_row(4), 3), 5);
}

}  // namespace
}  // namespace ingot
