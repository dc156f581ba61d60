#include "text/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/gumbel.h"
#include "base/sampling.h"
#include "text/generation_rules.h"

#include "base/numeric.h"

namespace ingot {
namespace {

Token checked_likeliest(std::span<const float> logits) {
  const std::optional<Token> token = likeliest_id(logits);
  if (!token)
    fail("the model's logits are NaN or infinite. Try another device, or export with more precision");
  if (logits[*token] == -kInfinity)
    fail("no token is possible: every logit is -infinity. Check the logit bias");
  return *token;
}

}  // namespace

float bounded_logit(double logit) {
  constexpr double kLargest = std::numeric_limits<float>::max() / 4;
  return static_cast<float>(std::clamp(logit, -kLargest, kLargest));
}

void SamplingOptions::validate() const {
  const auto require = [](bool holds, std::string_view name, std::string_view range, float value) {
    if (!holds || !std::isfinite(value)) refuse("{} must be {}, but is {}", name, range, value);
  };
  require(temperature >= 0, "temperature", "0 (greedy) or more", temperature);
  require(top_k >= 0, "top-k", "0 (off) or more", static_cast<float>(top_k));
  require(top_p >= 0 && top_p <= 1, "top-p", "from 0 to 1 (off)", top_p);
  require(min_p >= 0 && min_p <= 1, "min-p", "from 0 (off) to 1", min_p);
  require(repetition_penalty > 0, "the repetition penalty", "above 0 (1 is off)", repetition_penalty);
  require(true, "the presence penalty", "a finite number", presence_penalty);
  require(true, "the frequency penalty", "a finite number", frequency_penalty);
  for (const auto& [token, bias] : logit_bias) {
    if (token < 0) refuse("a logit bias must name a token id of 0 or more, but names {}", token);
    if (bias != -kInfinity) require(true, "a logit bias", "a finite number or -infinity", bias);
  }
}

bool SamplingOptions::changes_logits() const {
  return repetition_penalty != 1 || presence_penalty != 0 || frequency_penalty != 0 || !logit_bias.empty() ||
         (rules && rules->changes_logits(temperature > 0));
}

Sampler::Sampler(SamplingOptions options, std::span<const Token> prompt, int64_t max_new_tokens)
    : options_(std::move(options)), max_new_tokens_(max_new_tokens) {
  options_.validate();
  if (options_.rules) tokens_.assign(prompt.begin(), prompt.end());
  if (options_.repetition_penalty == 1) return;
  for (const Token token : prompt) reply_counts_.emplace(token, 0);
}

Token Sampler::sample(std::span<float> logits) {
  adjust(logits);
  Token token = checked_likeliest(logits);
  if (options_.temperature > 0) token = draw(token, logits);
  was_cut_ = options_.rules && options_.rules->forces_end(history());
  record(token);
  return token;
}

Token Sampler::draw(Token likeliest, std::span<float> logits) {
  const GenerationRules* rules = options_.rules.get();
  if (rules != nullptr) rules->filter_first(options_.temperature, logits);
  // Of tokens that tie, a filter may have kept another.
  if (logits[likeliest] == -kInfinity) likeliest = checked_likeliest(logits);
  const float floor = threshold_below(logits[likeliest], logits);
  if (rules != nullptr && rules->filters_last()) {
    std::ranges::replace_if(logits, [&](float logit) { return logit < floor; }, -kInfinity);
    rules->filter_last(options_.temperature, logits);
    likeliest = checked_likeliest(logits);
  }
  return draw_id(logits, likeliest, floor, options_.temperature, sampling_key(options_.seed, step_));
}

History Sampler::history() const { return {tokens_, std::ssize(tokens_) - step_, max_new_tokens_}; }

void Sampler::record(Token token) {
  ++step_;
  if (options_.rules) tokens_.push_back(token);
  if (options_.changes_logits()) ++reply_counts_[token];
}

void Sampler::adjust(std::span<float> logits) const {
  for (const auto& [token, bias] : options_.logit_bias) {
    if (token >= std::ssize(logits)) {
      refuse("a logit bias must name a token id below {}, but names {}", logits.size(), token);
    }
    float& logit = logits[token];
    logit = std::isfinite(logit) && std::isfinite(bias) ? bounded_logit(logit + bias) : logit + bias;
  }
  const GenerationRules* rules = options_.rules.get();
  if (rules != nullptr) rules->bias(history(), logits);
  for (const auto& [token, count] : reply_counts_) {
    // A prompt may hold placeholders, such as for audio, that have no logit.
    if (token < 0 || token >= std::ssize(logits) || !std::isfinite(logits[token])) continue;
    float& logit = logits[token];
    if (rules == nullptr || rules->is_recent(token, history()))
      logit = bounded_logit(logit < 0 ? logit * options_.repetition_penalty
                                      : logit / options_.repetition_penalty);
    if (count > 0) {
      logit = bounded_logit(
          logit - (options_.presence_penalty + (options_.frequency_penalty * static_cast<float>(count))));
    }
  }
  if (rules != nullptr) rules->restrict(history(), logits);
}

float Sampler::threshold(std::span<const float> logits) {
  const float best = logits[checked_likeliest(logits)];
  return options_.temperature > 0 ? threshold_below(best, logits) : best;
}

float Sampler::threshold_below(float best, std::span<const float> logits) {
  return least_kept_logit(
      logits, best, {options_.temperature, options_.top_k, options_.top_p, options_.min_p}, candidates_);
}

}  // namespace ingot
