#include "text/generation_rules.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/entropy_filters.h"
#include "text/tokenizer.h"

#include "base/numeric.h"

namespace ingot {
namespace {

float number(const Json& settings, std::string_view key, float fallback) {
  return settings[key].is_null() ? fallback : bounded_logit(settings[key].as_number(key));
}

// 0 if it is not set.
int64_t count(const Json& settings, std::string_view key) {
  return static_cast<int64_t>(std::clamp(number(settings, key, 0), 0.0F, 1e9F));
}

// 0, which is off, unless it lies between 0 and 1.
float cutoff(const Json& settings, std::string_view key) {
  const float value = number(settings, key, 0);
  return value > 0 && value < 1 ? value : 0;
}

// A single value counts as a list of one.
Json::Array list(const Json& value) {
  return value.is_array() ? value.as_array("a list") : Json::Array(value.is_null() ? 0 : 1, value);
}

std::vector<Token> ids(const Json& value, std::string_view key) {
  std::vector<Token> tokens;
  for (const Json& id : list(value))
    tokens.push_back(static_cast<Token>(std::clamp<int64_t>(id.as_int(key), -1, INT32_MAX)));
  return tokens;
}

std::vector<Token> sequence(const Json& value, std::string_view key) {
  if (value.as_array(key).empty()) refuse("{}: expected a list of ids, found an empty one", key);
  return ids(value, key);
}

// Null for an id that has no logit, and for one that is ruled out already.
float* logit_of(Token token, std::span<float> logits) {
  return token >= 0 && token < std::ssize(logits) && std::isfinite(logits[token]) ? &logits[token] : nullptr;
}

// Whether the last of `words` would complete them.
bool is_next(std::span<const Token> words, std::span<const Token> tokens) {
  const size_t before = words.size() - 1;
  return words.size() <= tokens.size() && std::ranges::equal(words.first(before), tokens.last(before));
}

// Adds the tokens that would continue `tokens` into an n-gram of `source`.
void add_repeats(std::span<const Token> source, std::span<const Token> tokens, size_t size,
                 std::vector<Token>& repeats) {
  for (size_t start = 0; size > 0 && start + size <= source.size(); ++start) {
    if (is_next(source.subspan(start, size), tokens)) repeats.push_back(source[start + size - 1]);
  }
}

}  // namespace

GenerationRules::GenerationRules(const Json& settings, std::vector<Token> end_tokens,
                                 std::shared_ptr<const Tokenizer> tokenizer)
    : end_tokens_(std::move(end_tokens)),
      tokenizer_(std::move(tokenizer)),
      suppressed_(ids(settings["suppress_tokens"], "suppress_tokens")),
      suppressed_first_(ids(settings["begin_suppress_tokens"], "begin_suppress_tokens")),
      forced_first_(ids(settings["forced_bos_token_id"], "forced_bos_token_id")),
      forced_last_(ids(settings["forced_eos_token_id"], "forced_eos_token_id")),
      prompt_boost_(number(settings, "encoder_repetition_penalty", 1)),
      repetition_window_(count(settings, "repetition_window")),
      ngram_size_(count(settings, "no_repeat_ngram_size")),
      prompt_ngram_size_(count(settings, "encoder_no_repeat_ngram_size")),
      min_length_(settings["min_new_tokens"].is_null() ? count(settings, "min_length") : 0),
      min_new_tokens_(count(settings, "min_new_tokens")),
      max_length_(count(settings, "max_length")),
      max_new_tokens_(count(settings, "max_new_tokens")),
      top_h_(number(settings, "top_h", 0)),
      typical_p_(number(settings, "typical_p", 1)),
      epsilon_cutoff_(cutoff(settings, "epsilon_cutoff")),
      eta_cutoff_(cutoff(settings, "eta_cutoff")) {
  if (prompt_boost_ <= 0) refuse("encoder_repetition_penalty must be above 0, but is {}", prompt_boost_);
  read_sequences(settings);
  for (const Json& stop : list(settings["stop_strings"])) {
    if (stop_strings_.emplace_back(stop.as_string("stop_strings")).empty())
      refuse("stop_strings: one is empty");
  }
  constexpr std::string_view kDecay = "exponential_decay_length_penalty";
  if (const Json::Array decay = list(settings[kDecay]); !decay.empty()) {
    if (decay.size() != 2) refuse("{}: expected a start and a factor", kDecay);
    decay_start_ = std::clamp<int64_t>(decay[0].as_int(kDecay), 0, INT32_MAX);
    decay_factor_ = decay[1].as_number(kDecay);
  }
}

void GenerationRules::read_sequences(const Json& settings) {
  for (const Json& entry : list(settings["sequence_bias"])) {
    const Json::Array& pair = entry.as_array("sequence_bias");
    if (pair.size() != 2) refuse("sequence_bias: expected pairs of a list of ids and a bias");
    biases_.push_back(
        {sequence(pair[0], "sequence_bias"), bounded_logit(pair[1].as_number("sequence_bias"))});
  }
  for (const Json& entry : list(settings["bad_words_ids"])) {
    std::vector<Token> words = sequence(entry, "bad_words_ids");
    if (words.size() > 1) {
      bad_words_.push_back(std::move(words));
    } else if (std::ranges::count(end_tokens_, words[0]) == 0) {
      suppressed_.push_back(words[0]);
    }
  }
}

bool GenerationRules::forbids() const {
  return !bad_words_.empty() || !suppressed_.empty() || !suppressed_first_.empty() ||
         !forced_first_.empty() || !forced_last_.empty() || !stop_strings_.empty() ||
         ngram_size_ + prompt_ngram_size_ + min_length_ + min_new_tokens_ > 0;
}

bool GenerationRules::needs_logits(bool samples) const {
  return !biases_.empty() || prompt_boost_ != 1 || decay_factor_ != 1 ||
         (samples && (top_h_ > 0 || filters_last()));
}

std::optional<int64_t> GenerationRules::answer_limit(int64_t prompt_length) const {
  if (max_new_tokens_ > 0) return max_new_tokens_;
  return max_length_ > prompt_length ? std::optional(max_length_ - prompt_length) : std::nullopt;
}

bool GenerationRules::is_recent(Token token, const History& history) const {
  return repetition_window_ == 0 ||
         std::ranges::count(history.tokens.last(std::min(repetition_window_, history.length())), token) > 0;
}

bool GenerationRules::forces_end(const History& history) const {
  return !forced_last_.empty() && history.answer_length() + 1 == history.max_new_tokens;
}

void GenerationRules::bias(const History& history, std::span<float> logits) const {
  for (const auto& [words, bias] : biases_) {
    float* logit = logit_of(words.back(), logits);
    if (logit != nullptr && (words.size() == 1 || is_next(words, history.tokens)))
      *logit = bounded_logit(*logit + bias);
  }
  if (prompt_boost_ == 1) return;
  std::vector<bool> boosted(logits.size());
  for (const Token token : history.prompt()) {
    float* logit = logit_of(token, logits);
    if (logit == nullptr || boosted[token]) continue;
    boosted[token] = true;
    *logit = bounded_logit(*logit < 0 ? *logit / prompt_boost_ : *logit * prompt_boost_);
  }
}

TokenSet GenerationRules::narrow(const History& history, const TokenSet& allowed) const {
  TokenSet left(allowed.size());
  for (const Token token : forced(history)) {
    if (allowed.contains(token)) left.insert(token);
  }
  if (!left.is_empty()) return left;
  left = allowed;
  for (const Token token : forbidden(history)) left.erase(token);
  return left.is_empty() ? allowed : left;
}

void GenerationRules::favour_end(const History& history, std::span<float> logits) const {
  const int64_t overdue = history.answer_length() - decay_start_;
  if (decay_factor_ == 1 || overdue <= 0) return;
  const double growth = bounded_logit(std::pow(decay_factor_, static_cast<double>(overdue)) - 1);
  for (const Token token : end_tokens_) {
    if (float* logit = logit_of(token, logits)) *logit = bounded_logit(*logit + (std::abs(*logit) * growth));
  }
}

std::vector<Token> GenerationRules::forced(const History& history) const {
  if (completes_stop_string(history)) return end_tokens_;
  if (forces_end(history)) return forced_last_;
  return history.length() == 1 ? forced_first_ : std::vector<Token>();
}

std::vector<Token> GenerationRules::forbidden(const History& history) const {
  std::vector<Token> tokens = suppressed_;
  const auto add = [&](const std::vector<Token>& more) {
    tokens.insert(tokens.end(), more.begin(), more.end());
  };
  const int64_t first = history.prompt_length == 1 && !forced_first_.empty() ? 1 : 0;
  if (history.answer_length() == first) add(suppressed_first_);
  if (history.length() < min_length_ || history.answer_length() < min_new_tokens_) add(end_tokens_);
  for (const std::vector<Token>& words : bad_words_) {
    if (is_next(words, history.tokens)) tokens.push_back(words.back());
  }
  add_repeats(history.tokens, history.tokens, ngram_size_, tokens);
  add_repeats(history.prompt(), history.tokens, prompt_ngram_size_, tokens);
  return tokens;
}

// Whether one ends within the answer's last token. It may begin in the prompt.
bool GenerationRules::completes_stop_string(const History& history) const {
  if (!tokenizer_ || history.answer_length() == 0) return false;
  const std::string_view last = tokenizer_->token_bytes(history.tokens.back());
  return std::ranges::any_of(stop_strings_, [&](const std::string& stop) {
    std::string before;
    for (int64_t at = history.length() - 2; at >= 0 && before.size() + 1 < stop.size(); --at)
      before.insert(0, tokenizer_->token_bytes(history.tokens[at]));
    before.erase(0, before.size() - std::min(before.size(), stop.size() - 1));
    return before.append(last).find(stop) != std::string::npos;
  });
}

void GenerationRules::filter_first(float temperature, std::span<float> logits) const {
  if (top_h_ > 0) keep_top_h(logits, temperature, top_h_);
}

void GenerationRules::filter_last(float temperature, std::span<float> logits) const {
  if (typical_p_ < 1) keep_typical(logits, temperature, typical_p_);
  if (epsilon_cutoff_ > 0) keep_above_epsilon(logits, temperature, epsilon_cutoff_);
  if (eta_cutoff_ > 0) keep_above_eta(logits, temperature, eta_cutoff_);
}

SamplingOptions read_sampling_defaults(const Json& settings, std::vector<Token> end_tokens,
                                       std::shared_ptr<const Tokenizer> tokenizer) {
  return {.temperature = number(settings, "temperature", 0),
          .top_k = static_cast<int>(count(settings, "top_k")),
          .top_p = number(settings, "top_p", 1),
          .min_p = number(settings, "min_p", 0),
          .repetition_penalty = number(settings, "repetition_penalty", 1),
          .rules =
              std::make_shared<const GenerationRules>(settings, std::move(end_tokens), std::move(tokenizer))};
}

}  // namespace ingot
