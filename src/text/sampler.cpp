#include "text/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "base/gumbel.h"

namespace ingot {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Keeps all but forbidden tokens.
constexpr float kNoFloor = std::numeric_limits<float>::lowest();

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

// Visits, in order, the ids whose logit reaches `floor`, which `visit` may raise.
void for_each_from(std::span<const float> logits, const float& floor, const auto& visit) {
  for (size_t at = 0; at < logits.size(); at += kLanes) {
    if (at + kLanes <= logits.size()) {
      int32_t reached = 0;
      for (size_t lane = 0; lane < kLanes; ++lane)
        reached += static_cast<int32_t>(logits[at + lane] >= floor);
      if (reached == 0) continue;
    }
    for (size_t id = at; id < std::min(at + kLanes, logits.size()); ++id) {
      if (logits[id] >= floor) visit(static_cast<Token>(id));
    }
  }
}

float kth_greatest(std::span<const float> logits, size_t k, std::vector<float>& kept) {
  float floor = -kInfinity;
  const auto prune = [&] {
    std::nth_element(kept.begin(), kept.begin() + static_cast<ptrdiff_t>(k - 1), kept.end(), std::greater());
    floor = kept[k - 1];
    kept.resize(k);
  };
  kept.clear();
  for_each_from(logits, floor, [&](Token id) {
    kept.push_back(logits[id]);
    if (kept.size() == (2 * k) + 256) prune();
  });
  prune();
  return floor;
}

// e^-x for x from 0 up, to a few parts in 1e7 and never below e^-80. Unlike std::exp, it vectorizes.
inline float decay(float x) {
  // Floats from 0 up are ordered as their bits are, and integers compare without a branch.
  x = std::bit_cast<float>(std::min(std::bit_cast<int32_t>(x) & INT32_MAX, std::bit_cast<int32_t>(80.0F)));
  const float halvings = x * std::numbers::log2e_v<float>;
  const auto whole = static_cast<int32_t>(halvings);
  const float r = (static_cast<float>(whole) + 0.5F - halvings) * std::numbers::ln2_v<float>;
  const float tail = (1.0F / 6) + (r * ((1.0F / 24) + (r * ((1.0F / 120) + (r * (1.0F / 720))))));
  const float series = 1 + (r * (1 + (r * (0.5F + (r * tail)))));
  return series * std::bit_cast<float>((126 - whole) << 23) * std::numbers::sqrt2_v<float>;
}

// The sum of e^((logit - best) / temperature) over the logits that reach `floor`.
double total_mass(std::span<const float> logits, float best, float floor, float temperature) {
  double total = 0;
  const auto mass = [&](float logit) { return decay((best - logit) / temperature); };
  if (floor == kNoFloor) {
    for (; logits.size() >= kLanes; logits = logits.subspan(kLanes)) {
      std::array<float, kLanes> masses{};
      for (size_t lane = 0; lane < kLanes; ++lane) masses[lane] = mass(logits[lane]);
      total += std::reduce(masses.begin(), masses.end());
    }
  }
  for_each_from(logits, floor, [&](Token id) { total += mass(logits[id]); });
  return total;
}

// The least logit of the fewest greatest ones that hold `top_p` of the probability of those from `floor` up.
// A histogram of probability finds the narrow band that holds the cut, and only that band is sorted.
float nucleus_threshold(std::span<const float> logits, float best, float floor,
                        const SamplingOptions& options, std::vector<float>& band) {
  const double total = total_mass(logits, best, floor, options.temperature);
  // All the logits further down than this together hold less than what is to be dropped.
  const auto range = static_cast<float>(std::log(2.0 * logits.size() / ((1.0 - options.top_p) * total)));
  floor = std::max(floor, best - (range * options.temperature));
  band.clear();
  for_each_from(logits, floor, [&](Token id) { band.push_back(logits[id]); });

  constexpr int kBands = 1024;
  const auto distance = [&](float logit) { return (best - logit) / options.temperature; };
  const auto band_of = [&](float logit) {
    return static_cast<int>(std::min(distance(logit) * (kBands / range), float{kBands - 1}));
  };
  std::array<double, kBands> masses{};
  for (const float logit : band) masses[band_of(logit)] += decay(distance(logit));
  double wanted = total * options.top_p;
  int cut = 0;
  for (; cut + 1 < kBands && masses[cut] < wanted; ++cut) wanted -= masses[cut];

  std::erase_if(band, [&](float logit) { return band_of(logit) != cut; });
  std::ranges::sort(band, std::greater());
  for (const float logit : band) {
    wanted -= decay(distance(logit));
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
  // Even the greatest noise cannot lift a logit below this to the likeliest token's score.
  floor = std::max(floor, std::min(logits[winner], (winning_score - bounds.back() - 1) * temperature));
  for_each_from(logits, floor, [&](Token id) {
    const float scaled = logits[id] / temperature;
    const uint32_t bits = gumbel_bits(key, id);
    if (scaled + bounds[bits >> kBoundShift] < winning_score) return;
    const float score = scaled + gumbel_from_bits(bits);
    if (score > winning_score || (score == winning_score && id < winner)) {
      winner = id;
      winning_score = score;
    }
  });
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
  Token token = INT32_MAX;
  for_each_from(logits, best, [&](Token id) { token = std::min(token, id); });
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
  float floor = kNoFloor;
  if (options_.top_k > 0 && options_.top_k < std::ssize(logits)) {
    floor = std::max(floor, kth_greatest(logits, options_.top_k, candidates_));
  }
  if (options_.top_p < 1) floor = nucleus_threshold(logits, best, floor, options_, candidates_);
  if (options_.min_p > 0) floor = std::max(floor, best + (options_.temperature * std::log(options_.min_p)));
  return floor;
}

}  // namespace ingot
