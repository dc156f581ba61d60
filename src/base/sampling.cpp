#include "base/sampling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "base/gumbel.h"
#include "base/numeric.h"
#include "base/vectorized.h"

namespace ingot {
namespace {

// Keeps all but forbidden tokens.
constexpr float kNoFloor = std::numeric_limits<float>::lowest();

// Loops over this many logits at once are ones that compilers vectorize.
constexpr size_t kLanes = 16;

// Nothing if a logit is NaN or +infinity.
INGOT_VECTORIZED std::optional<float> maximum(std::span<const float> logits) {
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
  if (std::ranges::max(not_numbers) != 0 || best == kInfinity) return std::nullopt;
  return best;
}

// Visits, in order, the ids whose logit reaches `floor`, which `visit` may raise for later blocks.
void for_each_from(std::span<const float> logits, const float& floor, const auto& visit) {
  for (size_t at = 0; at < logits.size(); at += kLanes) {
    if (at + kLanes <= logits.size()) {
      int32_t reached = 0;
      for (size_t lane = 0; lane < kLanes; ++lane)
        reached += static_cast<int32_t>(logits[at + lane] >= floor);
      if (reached == 0) continue;
    }
    // Gathered without a branch, which a flat distribution would make unpredictable.
    std::array<int32_t, kLanes> ids;
    size_t count = 0;
    for (size_t id = at; id < std::min(at + kLanes, logits.size()); ++id) {
      ids[count] = static_cast<int32_t>(id);
      count += static_cast<size_t>(logits[id] >= floor);
    }
    for (size_t i = 0; i < count; ++i) visit(ids[i]);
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
  for_each_from(logits, floor, [&](int32_t id) {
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
INGOT_VECTORIZED double total_mass(std::span<const float> logits, float best, float floor,
                                   float temperature) {
  // Few enough for a sum in float32 to lose nothing that matters.
  constexpr size_t kAtOnce = 16 * kLanes;
  const float coldness = 1 / std::max(temperature, std::numeric_limits<float>::min());
  const auto mass = [=](float logit) {
    return std::bit_cast<float>(std::bit_cast<int32_t>(decay((best - logit) * coldness)) &
                                -static_cast<int32_t>(logit >= floor));
  };
  double total = 0;
  for (; logits.size() >= kAtOnce; logits = logits.subspan(kAtOnce)) {
    int32_t reached = 0;
    for (size_t at = 0; at < kAtOnce; ++at) reached += static_cast<int32_t>(logits[at] >= floor);
    if (reached == 0) continue;
    std::array<float, kLanes> masses{};
    for (size_t at = 0; at < kAtOnce; at += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) masses[lane] += mass(logits[at + lane]);
    }
    total += std::reduce(masses.begin(), masses.end());
  }
  for (const float logit : logits) total += mass(logit);
  return total;
}

// The least logit of the fewest greatest ones that hold `top_p` of the probability of those from `floor` up.
// A histogram of probability finds the narrow band that holds the cut, and only that band is sorted.
float nucleus_threshold(std::span<const float> logits, float best, float floor, const Filters& filters,
                        std::vector<float>& band) {
  const double total = total_mass(logits, best, floor, filters.temperature);
  // All the logits further down than this together hold less than what is to be dropped.
  const auto range = static_cast<float>(std::log(2.0 * logits.size() / ((1.0 - filters.top_p) * total)));
  floor = std::max(floor, best - (range * filters.temperature));
  band.clear();
  for_each_from(logits, floor, [&](int32_t id) { band.push_back(logits[id]); });

  constexpr int kBands = 1024;
  const auto distance = [&](float logit) { return (best - logit) / filters.temperature; };
  const auto band_of = [&](float logit) {
    return static_cast<int>(std::min(distance(logit) * (kBands / range), float{kBands - 1}));
  };
  std::array<double, kBands> masses{};
  for (const float logit : band) masses[band_of(logit)] += decay(distance(logit));
  double wanted = total * filters.top_p;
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

// At least gumbel_from_bits(), which is below -log(1 - uniform). A float's bits are a line under its
// logarithm.
inline float noise_bound(uint32_t bits) {
  const float gap = static_cast<float>(static_cast<int32_t>((1 << 23) - bits)) - 0.5F;
  return static_cast<float>((150 << 23) - std::bit_cast<int32_t>(gap)) *
         (0x1p-23F * std::numbers::ln2_v<float>)+1e-3F;
}

// The first block of kScanned logits, from `at` on, of which one reaches `floor` and may score `least`.
// Or else where no whole block is left.
constexpr size_t kScanned = 4 * kLanes;
INGOT_VECTORIZED size_t next_contender(std::span<const float> logits, size_t at, float floor, float coldness,
                                       float least, uint32_t key) {
  for (; at + kScanned <= logits.size(); at += kScanned) {
    const float* block = &logits[at];
    int32_t found = 0;
    for (size_t lane = 0; lane < kScanned; ++lane) found += static_cast<int32_t>(block[lane] >= floor);
    if (found == 0) continue;
    found = 0;
    for (uint32_t lane = 0; lane < kScanned; ++lane) {
      const float most =
          block[lane] * coldness + noise_bound(gumbel_bits(key, static_cast<uint32_t>(at) + lane));
      found += static_cast<int32_t>(block[lane] >= floor) & static_cast<int32_t>(most >= least);
    }
    if (found > 0) break;
  }
  return at;
}

}  // namespace

std::optional<int32_t> likeliest_id(std::span<const float> logits) {
  const std::optional<float> best = maximum(logits);
  if (!best || logits.empty()) return std::nullopt;
  int32_t first = INT32_MAX;
  for_each_from(logits, *best, [&](int32_t id) { first = std::min(first, id); });
  return first;
}

float log_total_mass(std::span<const float> logits, float best) {
  return best + static_cast<float>(std::log(total_mass(logits, best, kNoFloor, 1)));
}

float least_kept_logit(std::span<const float> logits, float best, const Filters& filters,
                       std::vector<float>& scratch) {
  float floor = kNoFloor;
  if (filters.top_k > 0 && filters.top_k < std::ssize(logits)) {
    floor = std::max(floor, kth_greatest(logits, filters.top_k, scratch));
  }
  if (filters.top_p < 1) floor = nucleus_threshold(logits, best, floor, filters, scratch);
  if (filters.min_p > 0) floor = std::max(floor, best + (filters.temperature * std::log(filters.min_p)));
  return floor;
}

int32_t draw_id(std::span<const float> logits, int32_t likeliest, float floor, float temperature,
                uint32_t key) {
  int32_t winner = likeliest;
  float winning_score = (logits[winner] / temperature) + gumbel_noise(key, winner);
  if (!std::isfinite(winning_score)) return winner;  // a temperature so low that the quotient overflows
  // Even the greatest noise cannot lift a logit below this to the likeliest token's score.
  floor = std::max(floor,
                   std::min(logits[winner], (winning_score - noise_bound((1 << 23) - 1) - 1) * temperature));
  for (size_t at = 0; at < logits.size(); at += kScanned) {
    // A product with the reciprocal may differ from the quotient in its last bits.
    if (const float coldness = 1 / temperature; std::isnormal(coldness))
      at = next_contender(logits, at, floor, coldness, winning_score - std::abs(winning_score) * 1e-6F, key);
    for (auto id = static_cast<int32_t>(at); id < std::min<int64_t>(at + kScanned, std::ssize(logits));
         ++id) {
      const float scaled = logits[id] / temperature;
      const uint32_t bits = gumbel_bits(key, id);
      if (logits[id] < floor || scaled + noise_bound(bits) < winning_score) continue;
      const float score = scaled + gumbel_from_bits(bits);
      if (score > winning_score || (score == winning_score && id < winner)) {
        winner = id;
        winning_score = score;
      }
    }
  }
  return winner;
}

int32_t draw_filtered(std::span<const float> logits, int32_t likeliest, const Filters& filters, uint32_t key,
                      std::vector<float>& scratch) {
  const float best = logits[likeliest], temperature = filters.temperature;
  const float top_k_floor = least_kept_logit(logits, best, {temperature, filters.top_k}, scratch);
  const float floor =
      std::max(top_k_floor, least_kept_logit(logits, best, {temperature, 0, 1, filters.min_p}, scratch));
  int32_t id = draw_id(logits, likeliest, floor, temperature, key);
  if (filters.top_p >= 1 || logits[id] == best) return id;
  const double wanted = filters.top_p * total_mass(logits, best, top_k_floor, temperature);
  while (logits[id] < best) {
    const float above = std::nextafter(logits[id], kInfinity);
    if (total_mass(logits, best, above, temperature) < wanted) break;
    id = draw_id(logits, likeliest, above, temperature, key);
  }
  return id;
}

}  // namespace ingot
