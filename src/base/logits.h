// What is done to a row of logits before and after a draw, which the host's sampler and the CPU back end
// share.
#pragma once

#include <cstdint>
#include <span>

namespace ingot {

struct TokenBias {
  int32_t token = 0;
  float bias = 0;
};

struct TokenCount {
  int32_t token = 0;
  int32_t count = 0;  // in the answer; 0 for a token that only the prompt has
};

struct Penalties {
  float repetition = 1;  // divides a positive logit and multiplies a negative one
  float presence = 0;
  float frequency = 0;  // for each occurrence
};

struct ScoredToken {
  int32_t token = 0;
  float log_probability = 0;
};

// Edits keep logits within this, so that an extreme penalty or bias does not pass for a fault of the model.
inline constexpr double kLargestLogit = 1e29;
float bounded_logit(double logit);

// Sets the logit of every id whose bit is clear, or lies beyond the words, to -infinity.
void apply_mask(std::span<float> logits, std::span<const uint32_t> allowed);
// These two pass over ids that have no logit, and over logits that are not finite.
void apply_biases(std::span<float> logits, std::span<const TokenBias> biases);
void apply_penalties(std::span<float> logits, std::span<const TokenCount> counts, const Penalties& penalties);

// If the ids from `start` on are together likelier than any single earlier one, forbids the earlier ones.
void pool_tail(std::span<float> logits, int64_t start);

// Returns the token's log-probability, and fills `likeliest` from the top, the lowest of equal ids first.
// Where the possible tokens run out it is filled with -1 and 0.
float score_token(std::span<const float> logits, int32_t token, std::span<ScoredToken> likeliest);

}  // namespace ingot
