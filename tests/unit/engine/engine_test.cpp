// Whatever the engine does to go faster, an answer equals that of a plain loop on the reference back end.
#include "engine/engine.h"

#include <gtest/gtest.h>

#include <future>
#include <random>

#include "backends/registry.h"
#include "base/strings.h"
#include "engine/pace.h"
#include "engine/tiny_model.h"

namespace ingot {
namespace {

using Tokens = std::vector<Token>;

struct Answer {
  Tokens tokens;
  std::vector<ReplyToken> scored;
  Outcome outcome;
};

Answer collect(Reply reply) {
  Answer answer;
  for (;;) {
    const ReplyUpdate update = reply.wait(std::chrono::seconds(1));
    for (const ReplyToken& token : update.tokens)
      answer.tokens.push_back(answer.scored.emplace_back(token).token);
    if (!update.outcome) continue;
    answer.outcome = *update.outcome;
    return answer;
  }
}

Tokens random_tokens(int count, unsigned seed) {
  std::mt19937 random(seed);
  Tokens tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % kTinyVocabulary);
  return tokens;
}

Request request(Tokens prompt, int64_t count, SamplingOptions sampling = {.temperature = 0},
                Tokens stops = {}) {
  return {.prompt = {std::move(prompt)},
          .sampling = std::move(sampling),
          .max_new_tokens = count,
          .stop_tokens = std::move(stops)};
}

Request from(std::shared_ptr<const Origin> origin, Request asked) {
  asked.origin = std::move(origin);
  return asked;
}

std::shared_ptr<const Origin> call(int64_t client = 0, std::string scope = "") {
  return std::make_shared<const Origin>(Origin{client, std::move(scope)});
}

// Allows every token, but each mask takes until `gate` opens, and then `delay` more.
class SlowMasks : public TokenConstraint {
 public:
  explicit SlowMasks(const std::atomic<bool>& gate, std::chrono::milliseconds delay = {})
      : gate_(gate), delay_(delay) {}

  bool is_prepared() const override { return false; }
  void prepare(const std::atomic<bool>& unwanted) override {
    while (!gate_ && !unwanted) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::this_thread::sleep_for(delay_);
  }
  const TokenSet& allowed() override { return all_; }
  void accept(Token /*token*/) override {}

 private:
  const std::atomic<bool>& gate_;
  std::chrono::milliseconds delay_;
  TokenSet all_ = TokenSet::all(kTinyVocabulary);
};

std::vector<std::string> devices() {
  const std::string listed = environment("INGOT_TEST_DEVICES").value_or("cpu,vulkan");
  const std::vector<std::string_view> names = split(listed, ',');
  return {names.begin(), names.end()};
}

class EngineTest : public testing::TestWithParam<std::tuple<TinyKind, std::string>> {
 public:
  Engine& start(EngineOptions options) {
    if (options.context == 0) options.context = 512;
    return engine.emplace(model, open_backend({.device = std::get<1>(GetParam()), .threads = 1}), options);
  }

  std::vector<ReplyToken> scored_alone(const Request& asked) const {
    const std::unique_ptr<Backend> backend = open_backend({.device = "reference"});
    DecoderSession session(model, *backend, {.context = 1024});
    Sequence sequence = session.decoder().new_sequence();
    Sampler sampler(asked.sampling, asked.prompt.tokens);
    std::vector<ReplyToken> answer;
    for (Tokens unread = asked.prompt.tokens; std::ssize(answer) < asked.max_new_tokens;) {
      const op::SampleSettings unused;
      session.decoder().step(std::array{Feed{&sequence, unread, {&unused, 1}}});
      std::vector<float> logits(kTinyVocabulary);
      session.decoder().read_logits(logits);
      std::vector<float> adjusted = logits;
      unread = {sampler.draw(adjusted, asked.constraint ? &asked.constraint->allowed() : nullptr)};
      if (std::ranges::count(asked.stop_tokens, unread[0]) > 0) break;
      sampler.record(unread[0]);
      if (asked.constraint) asked.constraint->accept(unread[0]);
      ReplyToken& token =
          answer.emplace_back(ReplyToken{{unread[0]}, std::vector<ScoredToken>(asked.likeliest.value_or(0))});
      token.log_probability =
          score_token(asked.scores_adjusted ? adjusted : logits, token.token, token.likeliest);
      std::erase_if(token.likeliest, [](const ScoredToken& other) { return other.token < 0; });
    }
    return answer;
  }

  Tokens alone(const Request& asked) const {
    Tokens tokens;
    for (const ReplyToken& token : scored_alone(asked)) tokens.push_back(token.token);
    return tokens;
  }

  // Submits them together.
  std::vector<Answer> expect_as_alone(int count, const std::function<Request(int)>& make) {
    std::vector<Request> requests;
    requests.reserve(count);
    for (int i = 0; i < count; ++i) requests.push_back(make(i));
    std::vector<Reply> replies = engine->submit(std::move(requests));
    std::vector<Answer> answers;
    for (int i = 0; i < count; ++i) {
      EXPECT_EQ(answers.emplace_back(collect(std::move(replies[i]))).tokens, alone(make(i)))
          << "request " << i;
      EXPECT_FALSE(answers.back().outcome.error);
    }
    expect_no_page_lost();
    return answers;
  }

  void expect_no_page_lost() const {
    const EngineStats stats = engine->stats();
    EXPECT_EQ(stats.running + stats.waiting, 0);
    EXPECT_EQ(stats.free_pages + stats.cached_pages, stats.pages);
  }

  static Request varied(int i) {
    SamplingOptions sampling{.temperature = i % 2 == 0 ? 0.0F : 0.9F, .seed = static_cast<uint64_t>(i)};
    sampling.frequency_penalty = i % 5 == 4 ? 0.3F : 0;
    return request(random_tokens(1 + 23 * i, i), 40, sampling, i % 3 == 2 ? Tokens{5} : Tokens{});
  }

  TinyKind kind = std::get<0>(GetParam());
  LanguageModel model = tiny_model(kind);
  LanguageModel draft = tiny_model(kind, 0.15F);
  std::optional<Engine> engine;
};

TEST_P(EngineTest, BatchedWithChunkedPrompts) {
  start({.batch = 4, .prefill_chunk = 32});
  expect_as_alone(7, varied);
  EXPECT_LT(engine->stats().steps, engine->stats().generated_tokens);
}

// Forbids every third token, and which ones depends on the last.
class Shifting : public TokenConstraint {
  const TokenSet& allowed() override {
    allowed_ = TokenSet::all(kTinyVocabulary);
    for (Token id = last_ % 3; id < kTinyVocabulary; id += 3) allowed_.erase(id);
    return allowed_;
  }
  void accept(Token token) override { last_ = token; }

  Token last_ = 0;
  TokenSet allowed_;
};

Request with_edits(int i) {
  Request asked = request(random_tokens(9 + i, i), 30, {.temperature = i % 3 == 0 ? 0.0F : 0.8F, .seed = 5});
  if ((i & 1) != 0) asked.sampling.repetition_penalty = 1.4F;
  if ((i & 1) != 0) asked.sampling.presence_penalty = 0.5F;
  if ((i & 2) != 0) asked.sampling.logit_bias = {{1, 1.0F}, {2, -INFINITY}, {1, 0.5F}};
  if ((i & 4) != 0) asked.constraint = std::make_unique<Shifting>();
  if (i % 5 == 0) asked.sampling.pooled_from = kTinyVocabulary - 4;
  if (i % 3 == 1) asked.likeliest = i;
  asked.scores_adjusted = i == 7;
  return asked;
}

TEST_P(EngineTest, PenaltiesBiasesMasksAndScoresShareABatch) {
  for (const Speculation speculation : {Speculation::kNone, Speculation::kPromptLookup}) {
    start({.batch = 5, .speculation = speculation});
    const std::vector<Answer> answers = expect_as_alone(11, with_edits);
    for (const int i : {1, 4, 7, 10}) {
      const std::vector<ReplyToken> expected = scored_alone(with_edits(i));
      ASSERT_EQ(answers[i].scored.size(), expected.size());
      for (size_t at = 0; at < expected.size(); ++at) {
        const ReplyToken& found = answers[i].scored[at];
        EXPECT_NEAR(found.log_probability, expected[at].log_probability, 1e-4);
        ASSERT_EQ(found.likeliest.size(), expected[at].likeliest.size());
        EXPECT_EQ(found.likeliest[0].token, expected[at].likeliest[0].token);
        EXPECT_NEAR(found.likeliest.back().log_probability, expected[at].likeliest.back().log_probability,
                    1e-4);
      }
    }
  }
}

TEST_P(EngineTest, RequestsContinueTheCallersSequence) {
  start({.prefill_chunk = 32, .reuse_prefixes = false});
  Sequence sequence;
  engine->run([&](DecoderSession& session) { sequence = session.decoder().new_sequence(); });
  const Tokens prompt = random_tokens(70, 3);
  size_t rows = 0;
  const auto go_on = [&](Tokens tokens, int64_t count) {
    Request asked = request(std::move(tokens), count);
    asked.sequence = &sequence;
    asked.logits = {10, 72, [&](std::span<const float> logits) { rows += logits.size() / kTinyVocabulary; }};
    return engine->submit(std::move(asked)).finish().tokens;
  };
  EXPECT_TRUE(go_on({prompt.begin(), prompt.begin() + 50}, 0).empty());
  Tokens answer = go_on({prompt.begin() + 50, prompt.end()}, 5);
  std::ranges::copy(go_on({answer.back()}, 7), std::back_inserter(answer));
  EXPECT_EQ(answer, alone(request(prompt, 12)));
  EXPECT_EQ(sequence.length(), 81);
  EXPECT_EQ(rows, 62);
}

TEST_P(EngineTest, TheSamePromptAndThenASecondTurnReuseEarlierWork) {
  start({});
  Tokens prompt = random_tokens(100, 1);
  const auto ask = [&] { return expect_as_alone(1, [&](int) { return request(prompt, 20); })[0]; };
  EXPECT_EQ(ask().outcome.reused_tokens, 0);
  const Answer again = ask();
  EXPECT_EQ(again.outcome.reused_tokens, kind == TinyKind::kHybrid ? 92 : 99);
  prompt.insert(prompt.end(), again.tokens.begin(), again.tokens.end());
  prompt.insert(prompt.end(), {1, 2, 3});
  EXPECT_GE(ask().outcome.reused_tokens, 119);
  prompt[95] = (prompt[95] + 1) % kTinyVocabulary;
  EXPECT_LE(ask().outcome.reused_tokens, 95);
}

TEST_P(EngineTest, SeveralAnswersReadTheirPromptOnce) {
  start({.batch = 3});
  expect_as_alone(
      3, [](int i) { return request(random_tokens(90, 2), 30, {.seed = static_cast<uint64_t>(i)}); });
  EXPECT_GE(engine->stats().reused_tokens, 2 * 82);
}

TEST_P(EngineTest, AfterPreemption) {
  start({.context = 192, .batch = 3, .total_tokens = 192});
  expect_as_alone(4, [](int i) { return request(random_tokens(20, i), 130, {.seed = 7}); });
  EXPECT_GT(engine->stats().preemptions, 0);
}

TEST_P(EngineTest, WithADraftModel) {
  start({.batch = 2, .speculation = Speculation::kDraftModel, .draft_tokens = 3, .draft = &draft});
  expect_as_alone(6, varied);
  const EngineStats stats = engine->stats();
  EXPECT_GT(stats.accepted_tokens, stats.drafted_tokens / 4);
  EXPECT_LT(stats.accepted_tokens, stats.drafted_tokens);
}

// Windowed groups have fewer pages here than one prompt fills.
TEST_P(EngineTest, LongPromptsWithReusePreemptionAndADraft) {
  start({.context = 1024,
         .batch = 2,
         .total_tokens = 1536,
         .prefill_chunk = 64,
         .reuse_prefixes = false,
         .speculation = Speculation::kDraftModel,
         .draft = &draft});
  // Were they rivals, a busy machine would let the first finish while the second still reads its prompt.
  const auto both = call();
  expect_as_alone(2, [&](int i) { return from(both, request(random_tokens(660, i), 300, {.seed = 3})); });
  EXPECT_EQ(engine->stats().preemptions > 0, kind != TinyKind::kWindowed);
  EXPECT_GT(engine->stats().accepted_tokens, 0);

  start({.context = 1024, .batch = 1, .total_tokens = 4096, .prefill_chunk = 64});
  for (int i = 0; i < 3; ++i) {
    // They differ well before the last window, whose pages alone a kept prompt holds.
    Tokens prompt = random_tokens(500, 9);
    std::ranges::copy(random_tokens(400, i), std::back_inserter(prompt));
    const Answer answer = expect_as_alone(1, [&](int) { return request(prompt, 10); })[0];
    if (i == 1 && kind != TinyKind::kHybrid) {
      EXPECT_GE(answer.outcome.reused_tokens, 500);
    }
  }
}

TEST_P(EngineTest, WithPromptLookup) {
  start({.batch = 2, .speculation = Speculation::kPromptLookup});
  // The bias leaves three tokens, whose runs soon repeat.
  const SamplingOptions few{.logit_bias = {{1, 30.0F}, {2, 30.0F}, {3, 30.0F}}};
  expect_as_alone(2, [&](int i) { return request(random_tokens(30, i), 100, few); });
  const EngineStats stats = engine->stats();
  EXPECT_GT(stats.accepted_tokens, 0);
  EXPECT_LT(stats.accepted_tokens, stats.drafted_tokens);
}

TEST_P(EngineTest, ManyThreadsSubmitAndCancel) {
  start({.context = 256, .batch = 3, .total_tokens = 320, .prefill_chunk = 32});
  const auto client = [&](int id) {
    for (int i = 0; i < 4; ++i) {
      Reply dropped = engine->submit(request(random_tokens(32, i), 200));
      if (i % 2 == 0) dropped.wait(std::chrono::seconds(5));
      dropped.cancel();
      EXPECT_EQ(collect(engine->submit(varied(id))).tokens, alone(varied(id)));
      EXPECT_FALSE(collect(std::move(dropped)).outcome.error);
    }
  };
  std::vector<std::future<void>> clients(4);
  for (int id = 0; id < 4; ++id) clients[id] = std::async(std::launch::async, client, id);
  for (auto& each : clients) each.get();
  EXPECT_GT(engine->stats().cancelled, 0);
  expect_no_page_lost();
}

TEST_P(EngineTest, NothingIsReusedAcrossClientsOrScopes) {
  start({.batch = 4});
  const auto reused = [&](int64_t client, const char* scope) {
    return collect(engine->submit(from(call(client, scope), request(random_tokens(150, 1), 2))))
        .outcome.reused_tokens;
  };
  EXPECT_EQ(reused(0, "a"), 0);
  EXPECT_EQ(reused(0, "b"), 0);
  EXPECT_EQ(reused(1, "a"), 0);
  EXPECT_GT(reused(0, "a"), 128);
}

TEST_P(EngineTest, NeitherAPromptNorItsAnswerCanBeGuessedATokenAtATime) {
  start({.batch = 4});
  Tokens secret = random_tokens(100, 1);
  const Tokens answer = collect(engine->submit(from(call(), request(secret, 12)))).tokens;
  secret.insert(secret.end(), answer.begin(), answer.end());
  for (int right = 70; right < 110; right += right == 70 ? 20 : 1) {
    Tokens guess = secret;
    guess[right] = (guess[right] + 1) % kTinyVocabulary;
    const int64_t whole_prompt = kind == TinyKind::kHybrid ? 92 : 100;
    const int64_t reused = collect(engine->submit(from(call(), request(guess, 1)))).outcome.reused_tokens;
    // A snapshot may have made room for later ones.
    EXPECT_TRUE(reused == 64 || (right >= 100 && reused == whole_prompt)) << right << ' ' << reused;
  }
}

TEST_P(EngineTest, CallsOfEverySizeTakeTurnsAndGiveTheSameTokens) {
  for (const bool reuses : {true, false}) {
    start({.context = 256, .batch = 3, .total_tokens = 384, .prefill_chunk = 32, .reuse_prefixes = reuses});
    const auto make = [](int i) {
      return request(random_tokens(i < 4 ? 120 : 3 * i, i / 2), i < 4 ? 130 : 2 * i,
                     {.seed = static_cast<uint64_t>(i)});
    };
    const auto large = call();
    std::vector<Reply> replies;
    replies.reserve(10);
    for (int i = 0; i < 10; ++i) {
      while (i == 4 && engine->stats().generated_tokens == 0) std::this_thread::yield();
      replies.push_back(engine->submit(from(i < 4 ? large : call(i % 2), make(i))));
    }
    for (int i = 0; i < 10; ++i) EXPECT_EQ(collect(std::move(replies[i])).tokens, alone(make(i))) << i;
    expect_no_page_lost();
  }
}

TEST_P(EngineTest, ASlowMaskHoldsUpOnlyItsOwnAnswer) {
  std::atomic<bool> gate = false;
  start({.speculation = Speculation::kDraftModel, .draft = &draft});
  Request slow = varied(1), dropped = varied(2);
  slow.constraint = std::make_unique<SlowMasks>(gate, std::chrono::milliseconds(3));
  dropped.constraint = std::make_unique<SlowMasks>(gate);
  Reply reply = engine->submit(std::move(slow)), other = engine->submit(std::move(dropped));
  EXPECT_EQ(collect(engine->submit(varied(3))).tokens, alone(varied(3)));
  other.cancel();
  EXPECT_TRUE(collect(std::move(other)).tokens.empty());
  gate = true;
  EXPECT_EQ(collect(std::move(reply)).tokens, alone(varied(1)));
  expect_no_page_lost();
  engine.reset();
}

std::string name_of(const testing::TestParamInfo<EngineTest::ParamType>& test) {
  const std::array kinds = {"attention", "windowed", "hybrid", "grouped"};
  return str("{}_{}", std::get<1>(test.param), kinds[static_cast<int>(std::get<0>(test.param))]);
}

INSTANTIATE_TEST_SUITE_P(, EngineTest,
                         testing::Combine(testing::Values(TinyKind::kAttention, TinyKind::kWindowed,
                                                          TinyKind::kHybrid, TinyKind::kGrouped),
                                          testing::ValuesIn(devices())),
                         name_of);

class OneEngine : public testing::Test {
 public:
  LanguageModel model = tiny_model(TinyKind::kAttention);
  std::optional<Engine> engine{std::in_place, model, open_backend({.device = "cpu", .threads = 2}),
                               EngineOptions{.context = 128, .batch = 2}};
};

TEST_F(OneEngine, LogProbabilitiesAreTheModelsOwn) {
  Request asked = request({1, 2}, 5, {.temperature = 0, .logit_bias = {{3, 100.0F}}});
  asked.likeliest = kTinyVocabulary;
  const Answer answer = collect(engine->submit(std::move(asked)));
  ASSERT_EQ(answer.tokens, Tokens(5, 3));
  for (const ReplyToken& token : answer.scored) {
    double total = 0;
    for (const ScoredToken& each : token.likeliest) total += std::exp(each.log_probability);
    EXPECT_NEAR(total, 1, 1e-5);
    EXPECT_TRUE(std::ranges::is_sorted(token.likeliest, std::greater(), &ScoredToken::log_probability));
    EXPECT_EQ(std::ranges::find(token.likeliest, 3, &ScoredToken::token)->log_probability,
              token.log_probability);
    EXPECT_LT(token.log_probability, -0.01);
  }
}

// Allows only the token after the last, until there is none.
class Counting : public TokenConstraint {
  const TokenSet& allowed() override {
    only_ = TokenSet(kTinyVocabulary);
    only_.insert(next_);
    return only_;
  }
  void accept(Token token) override { next_ = token + 1; }
  Token next_ = kTinyVocabulary - 3;
  TokenSet only_;
};

TEST_F(OneEngine, AFaultInOneRequestSparesTheOthers) {
  Request counting = request({1}, 10);
  counting.constraint = std::make_unique<Counting>();
  Reply other = engine->submit(request({2}, 500));
  const Answer counted = collect(engine->submit(std::move(counting)));
  EXPECT_EQ(counted.tokens, (Tokens{21, 22, 23}));
  EXPECT_TRUE(counted.outcome.error);
  const Answer full = collect(std::move(other));
  EXPECT_EQ(full.tokens.size(), 127);
  EXPECT_EQ(full.outcome.finish, Finish::kLength);
  EXPECT_FALSE(engine->failure());
}

TEST(Pace, ShortensSlowStepsAndOwesLightWorkItsShare) {
  Pace pace(512);
  pace.add_step(0.01, 0);
  EXPECT_FALSE(pace.owes_rest());
  pace.add_step(1.99, 512);
  EXPECT_EQ(pace.chunk(), 64);
  int rests = 0;
  for (; pace.owes_rest(); ++rests) pace.add_rest(0.1);
  EXPECT_EQ(rests, 7);
  for (int step = 0; step < 5; ++step) pace.add_step(0.02, pace.chunk());
  EXPECT_EQ(pace.chunk(), 512);
}

TEST_F(OneEngine, RefusesWhatCouldNeverRun) {
  EXPECT_THROW(engine->submit(request(Tokens(128, 1), 1)), InputError);
  EXPECT_THROW(engine->submit(request({}, 1)), InputError);
  EXPECT_THROW(engine->submit(request({-1}, 1)), InputError);
  EXPECT_THROW(engine->submit(request({1}, 1, {.logit_bias = {{kTinyVocabulary, 1.0F}}})), InputError);
  EXPECT_TRUE(collect(engine->submit(request({1}, 0))).tokens.empty());
}

TEST_F(OneEngine, StoppingEndsEveryRequest) {
  std::vector<Reply> replies;
  replies.reserve(500);
  for (int i = 0; i < 500; ++i) replies.push_back(engine->submit(request(random_tokens(5, i), 100)));
  engine.reset();
  for (Reply& reply : replies) {
    const Answer answer = collect(std::move(reply));
    EXPECT_TRUE(answer.outcome.error || answer.tokens.size() == 100);
  }
}

}  // namespace
}  // namespace ingot
