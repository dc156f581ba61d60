#include "base/logits.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/numeric.h"
#include "base/sampling.h"

namespace ingot {
namespace {

float* finite_logit(std::span<float> logits, int32_t token) {
  return token >= 0 && token < std::ssize(logits) && std::isfinite(logits[token]) ? &logits[token] : nullptr;
}

float greatest_of(std::span<const float> logits) {
  const std::optional<int32_t> id = likeliest_id(logits);
  return id ? logits[*id] : -kInfinity;
}

}  // namespace

float bounded_logit(double logit) {
  return static_cast<float>(std::clamp(logit, -kLargestLogit, kLargestLogit));
}

void apply_mask(std::span<float> logits, std::span<const uint32_t> allowed) {
  constexpr size_t kBits = 32;
  for (size_t first = 0; first < logits.size(); first += kBits) {
    const std::span<float> block = logits.subspan(first, std::min(kBits, logits.size() - first));
    const uint32_t bits = first / kBits < allowed.size() ? allowed[first / kBits] : 0;
    if (bits == 0) {
      std::ranges::fill(block, -kInfinity);
      continue;
    }
    for (uint32_t banned = ~bits; banned != 0; banned &= banned - 1) {
      if (const size_t at = std::countr_zero(banned); at < block.size()) block[at] = -kInfinity;
    }
  }
}

void apply_biases(std::span<float> logits, std::span<const TokenBias> biases) {
  for (const auto& [token, bias] : biases) {
    if (float* logit = finite_logit(logits, token))
      *logit = bias == -kInfinity ? bias : bounded_logit(*logit + bias);
  }
}

void apply_penalties(std::span<float> logits, std::span<const TokenCount> counts,
                     const Penalties& penalties) {
  for (const auto& [token, count] : counts) {
    float* logit = finite_logit(logits, token);
    if (logit == nullptr) continue;
    *logit = bounded_logit(*logit < 0 ? *logit * penalties.repetition : *logit / penalties.repetition);
    if (count > 0)
      *logit = bounded_logit(*logit - (penalties.presence + penalties.frequency * static_cast<float>(count)));
  }
}

void pool_tail(std::span<float> logits, int64_t start) {
  if (start <= 0 || start >= std::ssize(logits)) return;
  const std::span<float> head = logits.first(start), tail = logits.subspan(start);
  const float best = greatest_of(tail);
  if (best > -kInfinity && log_total_mass(tail, best) > greatest_of(head))
    std::ranges::fill(head, -kInfinity);
}

float score_token(std::span<const float> logits, int32_t token, std::span<ScoredToken> likeliest) {
  std::ranges::fill(likeliest, ScoredToken{-1, 0});
  const float best = greatest_of(logits);
  if (best == -kInfinity || token < 0 || token >= std::ssize(logits)) return 0;
  const float shift = log_total_mass(logits, best);
  size_t found = 0;
  float floor = -kInfinity;
  for (int32_t id = 0; id < std::ssize(logits) && !likeliest.empty(); ++id) {
    if (!(logits[id] > floor)) continue;
    size_t place = std::min(found++, likeliest.size() - 1);
    for (; place > 0 && logits[likeliest[place - 1].token] < logits[id]; --place)
      likeliest[place] = likeliest[place - 1];
    likeliest[place] = {id, logits[id] - shift};
    if (found >= likeliest.size()) floor = logits[likeliest.back().token];
  }
  return logits[token] - shift;
}

}  // namespace ingot
