#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/logits.h"
#include "text/token_set.h"

namespace ingot {

// What is added to some tokens' logits. Copies share the list: it may name every token, for a hundred
// answers.
class LogitBias {
 public:
  LogitBias() = default;
  LogitBias(std::initializer_list<TokenBias> entries) : LogitBias(std::vector(entries)) {}
  // Those of one token add up.
  LogitBias(std::vector<TokenBias> entries);

  std::span<const TokenBias> entries() const { return entries_ ? *entries_ : std::span<const TokenBias>(); }

 private:
  std::shared_ptr<const std::vector<TokenBias>> entries_;
};

class GenerationRules;
struct History;

struct SamplingOptions {
  float temperature = 1;         // 0 is greedy
  int top_k = 0;                 // 0 keeps all
  float top_p = 1;               // over the tokens that top-k keeps
  float min_p = 0;               // relative to the likeliest token
  float repetition_penalty = 1;  // on tokens of the prompt and the reply
  float presence_penalty = 0;    // on tokens of the reply
  float frequency_penalty = 0;   // on tokens of the reply, for each time they occur
  LogitBias logit_bias;
  uint64_t seed = 0;
  std::shared_ptr<const GenerationRules> rules;  // the publisher's, or null
  Token pooled_from = 0;                         // if positive, the ids from here on compete as one

  // Refuses a value outside its range.
  void validate() const;
  bool has_penalties() const;
  // Whether any penalty, bias or rule applies.
  bool changes_logits() const;
};

// What the next draw of one answer depends on. It describes that draw to a device, or makes it on the host,
// as base/gumbel.h defines it.
class Sampler {
 public:
  Sampler(SamplingOptions options, std::span<const Token> prompt, int64_t max_new_tokens = INT32_MAX);

  // Whether a rule of the publisher's is one that no device applies.
  bool needs_logits() const;
  // Whether the description below changes from one token to the next.
  bool depends_on_history() const;

  // The tokens that the rules leave of those `allowed`, where null stands for all below `limit`.
  const TokenSet* mask(const TokenSet* allowed, int64_t limit);
  Penalties penalties() const;
  std::span<const TokenCount> counts() const { return counts_; }

  // Applies the mask, bias, penalties and rules to `logits` in place, and picks a token. Greedy ties go to
  // the lowest id. Fails on NaN or infinite logits, except that -infinity forbids a token.
  Token draw(std::span<float> logits, const TokenSet* allowed = nullptr);
  // Moves on past a token, wherever it was drawn.
  void record(Token token);

  // The first two steps of draw(): all that changes logits, then the least that top-k, top-p and min-p keep.
  void adjust(std::span<float> logits, const TokenSet* allowed = nullptr);
  float threshold(std::span<const float> logits);

  // Whether a rule forced the last token, to end the answer at its limit.
  bool was_cut() const { return was_cut_; }

 private:
  float threshold_below(float best, std::span<const float> logits);
  void penalize(std::span<float> logits) const;
  TokenCount& count_of(Token token);
  History history() const;

  SamplingOptions options_;
  std::vector<Token> tokens_;  // the prompt and the reply, if there are rules
  int64_t max_new_tokens_;
  bool was_cut_ = false;
  std::vector<TokenCount> counts_;
  std::unordered_map<Token, size_t> places_;  // in `counts_`
  uint32_t step_ = 0;
  TokenSet mask_;
  std::vector<float> candidates_;
};

}  // namespace ingot
