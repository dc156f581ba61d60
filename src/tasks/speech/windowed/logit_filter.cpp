#include "tasks/speech/windowed/logit_filter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "base/sampling.h"

namespace ingot::windowed {
namespace {

constexpr float kForbidden = -std::numeric_limits<float>::infinity();
constexpr float kNegligible = 15;  // below the greatest logit
// Loops over this many logits at once are ones that compilers vectorize.
constexpr size_t kLanes = 32;

void forbid(std::span<float> logits) { std::ranges::fill(logits, kForbidden); }
Token likeliest(std::span<const float> logits) { return likeliest_id(logits).value_or(0); }

// e^-x for x from 0 to infinity, to two parts in 1e4, which is plenty for comparing with thresholds.
inline float rough_decay(float x) {
  // Floats from 0 up are ordered as their bits are, and integers compare without a branch.
  const int32_t bounded = std::min(std::bit_cast<int32_t>(x) & INT32_MAX, std::bit_cast<int32_t>(60.0F));
  const float halvings = std::bit_cast<float>(bounded) * std::numbers::log2e_v<float>;
  const auto whole = static_cast<int32_t>(halvings);
  const float rest = halvings - static_cast<float>(whole);
  return (1 - rest * (0.6916F - rest * (0.2310F - rest * 0.0394F))) *
         std::bit_cast<float>((127 - whole) << 23);
}

// Timestamps open and close each stretch of text, and never go back.
void keep_timestamps_in_order(std::span<float> logits, std::span<const Token> generated,
                              const Settings& settings) {
  const SpecialTokens& ids = settings.tokens;
  const std::span<float> times = logits.subspan(ids.first_timestamp);
  if (generated.empty()) {
    forbid(logits.first(ids.first_timestamp));
    forbid(times.subspan(std::min(settings.latest_first_timestamp + 1, std::ssize(times))));
    return;
  }
  const size_t count = generated.size();
  const bool after_timestamp = ids.is_timestamp(generated.back());
  const bool has_closed = after_timestamp && count > 1 && !ids.is_timestamp(generated[count - 2]);
  if (has_closed) {
    forbid(logits.first(ids.end));
  } else if (after_timestamp) {
    forbid(times);
  }
  // As times never go back, the greatest token is the latest. A segment may start where the last one ended.
  const Token latest = std::ranges::max(generated);
  if (ids.is_timestamp(latest)) forbid(times.first(latest - ids.first_timestamp + (has_closed ? 0 : 1)));
}

}  // namespace

Token filter_logits(std::span<float> logits, std::span<const Token> generated, const Settings& settings,
                    bool timestamps) {
  for (const Token token : settings.suppressed) logits[token] = kForbidden;
  if (generated.empty()) {
    for (const Token token : settings.suppressed_first) logits[token] = kForbidden;
  }
  if (!timestamps) return likeliest(logits);

  keep_timestamps_in_order(logits, generated, settings);
  const Token first_timestamp = settings.tokens.first_timestamp;
  const std::span<float> others = logits.first(first_timestamp);
  const std::span<float> times = logits.subspan(first_timestamp);
  const Token other = likeliest(others);
  const Token time = first_timestamp + likeliest(times);
  // The chance of a pause is spread over many neighbouring times, so they compete as one.
  if (logits[time] == kForbidden || log_sum_exp(times, logits[time]) <= logits[other]) return other;
  forbid(others);
  return time;
}

float log_sum_exp(std::span<const float> logits, float greatest) {
  const float floor = greatest - kNegligible;
  std::array<float, kLanes> sums{};
  for (; logits.size() >= kLanes; logits = logits.subspan(kLanes)) {
    int32_t reached = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) reached += static_cast<int32_t>(logits[lane] >= floor);
    if (reached == 0) continue;
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += rough_decay(greatest - logits[lane]);
  }
  for (const float logit : logits) sums[0] += rough_decay(greatest - logit);
  return greatest + std::log(std::reduce(sums.begin(), sums.end()));
}

}  // namespace ingot::windowed
