#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "text/token.h"

namespace ingot {

// What is added to some tokens' logits. Copies share the list: it may name every token, for a hundred
// answers.
class LogitBias {
 public:
  using Entry = std::pair<Token, float>;

  LogitBias() = default;
  LogitBias(std::initializer_list<Entry> entries) : LogitBias(std::vector(entries)) {}
  LogitBias(std::vector<Entry> entries)
      : entries_(std::make_shared<const std::vector<Entry>>(std::move(entries))) {}

  const Entry* begin() const { return entries_ ? entries_->data() : nullptr; }
  const Entry* end() const { return entries_ ? entries_->data() + entries_->size() : nullptr; }
  bool empty() const { return begin() == end(); }

 private:
  std::shared_ptr<const std::vector<Entry>> entries_;
};

class GenerationRules;
struct History;

// An extreme penalty or bias must not pass for a fault of the model.
float bounded_logit(double logit);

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

  // Refuses a value outside its range.
  void validate() const;
  // Whether any penalty, bias or rule applies.
  bool changes_logits() const;
};

// Picks the tokens of one sequence, by the draw that base/gumbel.h defines.
class Sampler {
 public:
  Sampler(SamplingOptions options, std::span<const Token> prompt, int64_t max_new_tokens = INT32_MAX);

  // Applies bias, penalties and rules to `logits` in place, picks a token and records it. Greedy ties go to
  // the lowest id. Fails on NaN or infinite logits, except that -infinity forbids a token.
  Token sample(std::span<float> logits);
  // Counts a token that was picked elsewhere, such as on a GPU.
  void record(Token token);

  // The first two steps of sample(): bias and penalties, then the least logit that top-k, top-p and min-p
  // keep.
  void adjust(std::span<float> logits) const;
  float threshold(std::span<const float> logits);

  // Whether a rule forced the last token, to end the answer at its limit.
  bool was_cut() const { return was_cut_; }

  const SamplingOptions& options() const { return options_; }

 private:
  float threshold_below(float best, std::span<const float> logits);
  Token draw(Token likeliest, std::span<float> logits);
  History history() const;

  SamplingOptions options_;
  std::vector<Token> tokens_;  // the prompt and the reply, if there are rules
  int64_t max_new_tokens_;
  bool was_cut_ = false;
  std::unordered_map<Token, int> reply_counts_;  // 0 for a token that only the prompt has
  uint32_t step_ = 0;
  std::vector<float> candidates_;
};

}  // namespace ingot
