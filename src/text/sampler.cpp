#include "text/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "base/error.h"
#include "base/gumbel.h"

namespace ingot {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Loops over this many logits at once are ones that compilers vectorize.
constexpr size_t kLanes = 16;

float checked_maximum(std::span<const float> logits) {
  std::array<float, kLanes> greatest{};
  std::array<int32_t, kLanes> not_numbers{};
  greatest.fill(-kInfinity);
  const auto visit = [&](size_t lane, float logit) {
    greatest[lane] = logit > greatest[lane] ? logit : greatest[lane];
    not_numbers[lane] |= static_cast<int32_t>(std::isnan(logit));
  };
  size_t at = 0;
  for (; at + kLanes <= logits.size(); at += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) visit(lane, logits[at + lane]);
  }
  for (; at < logits.size(); ++at) visit(0, logits[at]);
  const float best = std::ranges::max(greatest);
  if (std::ranges::max(not_numbers) != 0 || best == kInfinity) {
    fail("the model's logits are NaN or infinite. Try another device, or export with more precision");
  }
  if (best == -kInfinity) fail("no token is possible: every logit is -infinity. Check the logit bias");
  return best;
}

// The k-th greatest logit. A rising floor rejects nearly all of them with one comparison.
float kth_greatest(std::span<const float> logits, size_t k, std::vector<float>& kept) {
  float floor = -kInfinity;
  const auto prune = [&] {
    std::nth_element(kept.begin(), kept.begin() + static_cast<ptrdiff_t>(k - 1), kept.end(), std::greater());
    floor = kept[k - 1];
    kept.resize(k);
  };
  kept.clear();
  for (const float logit : logits) {
    if (logit <= floor) continue;
    kept.push_back(logit);
    if (kept.size() == (2 * k) + 256) prune();
  }
  if (kept.size() >= k) prune();
  return floor;
}

// The least logit of the fewest greatest ones that hold `top_p` of the probability of those from `floor` up.
// A histogram of probability finds the narrow band that holds the cut, and only that band is sorted.
float nucleus_threshold(std::span<const float> logits, float best, float floor,
                        const SamplingOptions& options, std::vector<float>& band) {
  constexpr int kBands = 1024;
  constexpr float kRange = 32;  // a million tokens further down than this hold 1e-8 of the probability
  floor = std::max(floor, best - (kRange * options.temperature));
  const auto distance = [&](float logit) { return (best - logit) / options.temperature; };
  const auto band_of = [&](float logit) {
    return static_cast<int>(std::min(distance(logit) * (kBands / kRange), float{kBands - 1}));
  };
  std::array<double, kBands> masses{};
  for (const float logit : logits) {
    if (logit >= floor) masses[band_of(logit)] += std::exp(-distance(logit));
  }
  double wanted = 0;
  for (const double mass : masses) wanted += mass * options.top_p;
  int cut = 0;
  for (; cut + 1 < kBands && masses[cut] < wanted; ++cut) wanted -= masses[cut];

  band.clear();
  for (const float logit : logits) {
    if (logit >= floor && band_of(logit) == cut) band.push_back(logit);
  }
  std::ranges::sort(band, std::greater());
  for (const float logit : band) {
    wanted -= std::exp(-distance(logit));
    if (wanted <= 0) return logit;
  }
  return band.empty() ? floor : band.back();
}

// An upper bound on the noise for each value of its top bits, which spares nearly every logarithm.
constexpr int kBoundShift = 13;
const std::array<float, 1024>& noise_bounds() {
  static const auto kBounds = [] {
    std::array<float, 1024> bounds{};
    for (uint32_t i = 0; i < bounds.size(); ++i)
      bounds[i] = gumbel_from_bits(((i + 1) << kBoundShift) - 1) + 1e-3F;
    return bounds;
  }();
  return kBounds;
}

Token draw(std::span<const float> logits, Token likeliest, float floor, float temperature, uint32_t key) {
  const auto& bounds = noise_bounds();
  Token winner = likeliest;
  float winning_score = (logits[winner] / temperature) + gumbel_noise(key, winner);
  if (!std::isfinite(winning_score)) return winner;  // a temperature so low that the quotient overflows
  for (Token id = 0; id < std::ssize(logits); ++id) {
    if (logits[id] < floor) continue;
    const float scaled = logits[id] / temperature;
    const uint32_t bits = gumbel_bits(key, id);
    if (scaled + bounds[bits >> kBoundShift] < winning_score) continue;
    const float score = scaled + gumbel_from_bits(bits);
    if (score > winning_score || (score == winning_score && id < winner)) {
      winner = id;
      winning_score = score;
    }
  }
  return winner;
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
  const float best = checked_maximum(logits);
  auto token = static_cast<Token>(std::ranges::find(logits, best) - logits.begin());
  if (options_.temperature > 0) {
    token = draw(logits, token, threshold_below(best, logits), options_.temperature,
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
    logits[token] += bias;
  }
  for (const auto& [token, count] : reply_counts_) {
    // A prompt may hold placeholders, such as for audio, that have no logit.
    if (token < 0 || token >= std::ssize(logits)) continue;
    float& logit = logits[token];
    logit = logit < 0 ? logit * options_.repetition_penalty : logit / options_.repetition_penalty;
    if (count > 0)
      logit -= options_.presence_penalty + (options_.frequency_penalty * static_cast<float>(count));
  }
}

float Sampler::threshold(std::span<const float> logits) {
  const float best = checked_maximum(logits);
  return options_.temperature > 0 ? threshold_below(best, logits) : best;
}

float Sampler::threshold_below(float best, std::span<const float> logits) {
  float floor = std::numeric_limits<float>::lowest();
  if (options_.top_k > 0 && options_.top_k < std::ssize(logits)) {
    floor = std::max(floor, kth_greatest(logits, options_.top_k, candidates_));
  }
  if (options_.top_p < 1) floor = nucleus_threshold(logits, best, floor, options_, candidates_);
  if (options_.min_p > 0) floor = std::max(floor, best + (options_.temperature * std::log(options_.min_p)));
  return floor;
}

}  // namespace ingot
