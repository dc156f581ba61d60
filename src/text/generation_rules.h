// What a publisher asks of every answer, beyond the settings that a caller can give. Each rule is the logits
// processor or stopping criterion that transformers makes from the key of that name.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/json.h"
#include "text/sampler.h"

namespace ingot {

class Tokenizer;

// A sequence at the moment of a draw.
struct History {
  std::span<const Token> tokens;  // the prompt, then the answer so far
  int64_t prompt_length = 0;
  int64_t max_new_tokens = 0;

  int64_t length() const { return std::ssize(tokens); }
  int64_t answer_length() const { return length() - prompt_length; }
  std::span<const Token> prompt() const { return tokens.first(prompt_length); }
};

// Threads may share one.
class GenerationRules {
 public:
  static constexpr std::string_view kKeys[] = {"sequence_bias",
                                               "bad_words_ids",
                                               "suppress_tokens",
                                               "begin_suppress_tokens",
                                               "encoder_repetition_penalty",
                                               "repetition_window",
                                               "no_repeat_ngram_size",
                                               "encoder_no_repeat_ngram_size",
                                               "min_length",
                                               "min_new_tokens",
                                               "max_length",
                                               "max_new_tokens",
                                               "forced_bos_token_id",
                                               "forced_eos_token_id",
                                               "exponential_decay_length_penalty",
                                               "stop_strings",
                                               "top_h",
                                               "typical_p",
                                               "epsilon_cutoff",
                                               "eta_cutoff"};

  // `settings` has any of kKeys. Refuses a value of the wrong form. Stop strings need `end_tokens` and
  // `tokenizer`.
  GenerationRules(const Json& settings, std::vector<Token> end_tokens,
                  std::shared_ptr<const Tokenizer> tokenizer);

  // Whether any rule takes tokens away, and whether any does more than a mask can.
  bool forbids() const;
  bool needs_logits(bool samples) const;
  bool has_repetition_window() const { return repetition_window_ > 0; }
  // The length of an answer whose caller gives none.
  std::optional<int64_t> answer_limit(int64_t prompt_length) const;
  // Whether the repetition penalty reaches back to this token of the sequence.
  bool is_recent(Token token, const History& history) const;
  // Whether the next token is an end that only the answer's limit forces.
  bool forces_end(const History& history) const;

  // A grammar's answer must stay whole, so a rule yields if it would leave none of the tokens.
  TokenSet narrow(const History& history, const TokenSet& allowed) const;

  // In the order in which they apply: before the repetition penalty, after it, and around the other filters
  // of a draw.
  void bias(const History& history, std::span<float> logits) const;
  void favour_end(const History& history, std::span<float> logits) const;
  void filter_first(float temperature, std::span<float> logits) const;
  bool filters_last() const { return typical_p_ < 1 || epsilon_cutoff_ > 0 || eta_cutoff_ > 0; }
  void filter_last(float temperature, std::span<float> logits) const;

 private:
  struct SequenceBias {
    std::vector<Token> tokens;
    float bias = 0;
  };

  void read_sequences(const Json& settings);
  std::vector<Token> forced(const History& history) const;
  std::vector<Token> forbidden(const History& history) const;
  bool completes_stop_string(const History& history) const;

  std::vector<Token> end_tokens_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::vector<SequenceBias> biases_;
  std::vector<std::vector<Token>> bad_words_;
  std::vector<Token> suppressed_;
  std::vector<Token> suppressed_first_;
  std::vector<Token> forced_first_;
  std::vector<Token> forced_last_;
  std::vector<std::string> stop_strings_;
  float prompt_boost_;
  int64_t repetition_window_;
  int64_t ngram_size_;
  int64_t prompt_ngram_size_;
  int64_t min_length_;
  int64_t min_new_tokens_;
  int64_t max_length_;
  int64_t max_new_tokens_;
  int64_t decay_start_ = 0;
  double decay_factor_ = 1;
  float top_h_;
  float typical_p_;
  float epsilon_cutoff_;
  float eta_cutoff_;
};

// From a task's `sampling` (docs/file-format.md).
SamplingOptions read_sampling_defaults(const Json& settings, std::vector<Token> end_tokens,
                                       std::shared_ptr<const Tokenizer> tokenizer);

}  // namespace ingot
