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

LogitBias::LogitBias(std::vector<TokenBias> entries) {
  std::ranges::stable_sort(entries, {}, &TokenBias::token);
  std::vector<TokenBias> merged;
  for (const TokenBias& entry : entries) {
    if (merged.empty() || merged.back().token != entry.token) merged.push_back({entry.token, 0});
    merged.back().bias += entry.bias;
  }
  entries_ = std::make_shared<const std::vector<TokenBias>>(std::move(merged));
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
  for (const auto& [token, bias] : logit_bias.entries()) {
    if (token < 0) refuse("a logit bias must name a token id of 0 or more, but names {}", token);
    if (bias != -kInfinity) require(true, "a logit bias", "a finite number or -infinity", bias);
  }
}

bool SamplingOptions::has_penalties() const {
  return repetition_penalty != 1 || presence_penalty != 0 || frequency_penalty != 0;
}

bool SamplingOptions::changes_logits() const {
  return has_penalties() || !logit_bias.entries().empty() || pooled_from > 0 ||
         (rules && (rules->forbids() || rules->needs_logits(temperature > 0)));
}

Sampler::Sampler(SamplingOptions options, std::span<const Token> prompt, int64_t max_new_tokens)
    : options_(std::move(options)), max_new_tokens_(max_new_tokens) {
  options_.validate();
  if (options_.rules) tokens_.assign(prompt.begin(), prompt.end());
  if (options_.repetition_penalty == 1) return;
  for (const Token token : prompt) {
    if (token >= 0) count_of(token);  // the others stand for audio
  }
}

bool Sampler::needs_logits() const {
  const GenerationRules* rules = options_.rules.get();
  return rules != nullptr && (rules->needs_logits(options_.temperature > 0) ||
                              (rules->has_repetition_window() && options_.repetition_penalty != 1));
}

bool Sampler::depends_on_history() const {
  return options_.has_penalties() || (options_.rules && options_.rules->forbids());
}

const TokenSet* Sampler::mask(const TokenSet* allowed, int64_t limit) {
  if (!options_.rules || !options_.rules->forbids()) return allowed;
  mask_ = options_.rules->narrow(history(), allowed != nullptr ? *allowed : TokenSet::all(limit));
  return &mask_;
}

Penalties Sampler::penalties() const {
  // A GPU takes the smallest floats for zero.
  return {std::clamp(options_.repetition_penalty, 1e-30F, 1e30F), bounded_logit(options_.presence_penalty),
          bounded_logit(options_.frequency_penalty)};
}

Token Sampler::draw(std::span<float> logits, const TokenSet* allowed) {
  adjust(logits, allowed);
  Token likeliest = checked_likeliest(logits);
  if (options_.temperature == 0) return likeliest;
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

TokenCount& Sampler::count_of(Token token) {
  const auto [place, is_new] = places_.try_emplace(token, counts_.size());
  return is_new ? counts_.emplace_back(TokenCount{token}) : counts_[place->second];
}

void Sampler::record(Token token) {
  was_cut_ = options_.rules && options_.rules->forces_end(history());
  ++step_;
  if (options_.rules) tokens_.push_back(token);
  if (options_.has_penalties()) ++count_of(token).count;
}

void Sampler::adjust(std::span<float> logits, const TokenSet* allowed) {
  if (const TokenSet* left = mask(allowed, std::ssize(logits))) apply_mask(logits, left->words());
  apply_biases(logits, options_.logit_bias.entries());
  if (options_.rules) options_.rules->bias(history(), logits);
  penalize(logits);
  if (options_.rules) options_.rules->favour_end(history(), logits);
  pool_tail(logits, options_.pooled_from);
}

void Sampler::penalize(std::span<float> logits) const {
  const Penalties all = penalties();
  for (const TokenCount& seen : counts_) {
    const bool is_recent = !options_.rules || options_.rules->is_recent(seen.token, history());
    apply_penalties(logits, {&seen, 1}, {is_recent ? all.repetition : 1, all.presence, all.frequency});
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
