// The steps of a draw from a row of logits, which the host's sampler and the CPU back end share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ingot {

struct Filters {
  float temperature = 1;  // above 0
  int top_k = 0;
  float top_p = 1;
  float min_p = 0;
};

// The first id with the greatest logit. Nothing if there are no logits, or one is NaN or +infinity.
std::optional<int32_t> likeliest_id(std::span<const float> logits);

// The logarithm of the sum of e^logit. `best` is the greatest logit, which must be finite.
float log_total_mass(std::span<const float> logits, float best);

// `best` is as above. It allocates nothing if `scratch` can hold the logits.
float least_kept_logit(std::span<const float> logits, float best, const Filters& filters,
                       std::vector<float>& scratch);

// Draws among the ids whose logit reaches `floor`, as gumbel.h defines.
int32_t draw_id(std::span<const float> logits, int32_t likeliest, float floor, float temperature,
                uint32_t key);

// The same draw as with least_kept_logit() for a floor, but it does not look for top-p's cut. It draws, and
// if that id is beyond the cut, draws again among the likelier ones.
int32_t draw_filtered(std::span<const float> logits, int32_t likeliest, const Filters& filters, uint32_t key,
                      std::vector<float>& scratch);

}  // namespace ingot
