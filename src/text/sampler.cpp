#include "text/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/gumbel.h"
#include "base/sampling.h"

namespace ingot {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// An extreme penalty or bias must not pass for a fault of the model.
float bounded(float logit) {
  constexpr float kLargest = std::numeric_limits<float>::max() / 4;
  return std::clamp(logit, -kLargest, kLargest);
}

Token checked_likeliest(std::span<const float> logits) {
  const std::optional<Token> token = likeliest_id(logits);
  if (!token)
    fail("the model's logits are NaN or infinite. Try another device, or export with more precision");
  if (logits[*token] == -kInfinity)
    fail("no token is possible: every logit is -infinity. Check the logit bias");
  return *token;
}

}  // namespace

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
  return repetition_penalty != 1 || presence_penalty != 0 || frequency_penalty != 0 || !logit_bias.empty();
}

Sampler::Sampler(SamplingOptions options, std::span<const Token> prompt) : options_(std::move(options)) {
  options_.validate();
  if (options_.repetition_penalty == 1) return;
  for (const Token token : prompt) reply_counts_.emplace(token, 0);
}

Token Sampler::sample(std::span<float> logits) {
  adjust(logits);
  Token token = checked_likeliest(logits);
  if (options_.temperature > 0) {
    token = draw_id(logits, token, threshold_below(logits[token], logits), options_.temperature,
                    sampling_key(options_.seed, step_));
  }
  record(token);
  return token;
}

void Sampler::record(Token token) {
  ++step_;
  if (options_.changes_logits()) ++reply_counts_[token];
}

void Sampler::adjust(std::span<float> logits) const {
  for (const auto& [token, bias] : options_.logit_bias) {
    if (token >= std::ssize(logits)) {
      refuse("a logit bias must name a token id below {}, but names {}", logits.size(), token);
    }
    float& logit = logits[token];
    logit = std::isfinite(logit) && std::isfinite(bias) ? bounded(logit + bias) : logit + bias;
  }
  for (const auto& [token, count] : reply_counts_) {
    // A prompt may hold placeholders, such as for audio, that have no logit.
    if (token < 0 || token >= std::ssize(logits) || !std::isfinite(logits[token])) continue;
    float& logit = logits[token];
    logit = bounded(logit < 0 ? logit * options_.repetition_penalty : logit / options_.repetition_penalty);
    if (count > 0) {
      logit = bounded(logit -
                      (options_.presence_penalty + (options_.frequency_penalty * static_cast<float>(count))));
    }
  }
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
