// The filters that look at the whole distribution, as transformers defines them. Each sets the logits that it
// drops to -infinity, and keeps at least one. The temperature is above 0, and some logit is finite.
#pragma once

#include <span>

namespace ingot {

// The likeliest tokens, up to this share of the entropy of the hundred likeliest.
void keep_top_h(std::span<float> logits, float temperature, float share);
// The tokens whose surprise is nearest to the entropy, until they have this mass.
void keep_typical(std::span<float> logits, float temperature, float mass);
// The tokens with at least this probability.
void keep_above_epsilon(std::span<float> logits, float temperature, float epsilon);
// The same, with a lower bar where the entropy is high.
void keep_above_eta(std::span<float> logits, float temperature, float eta);

}  // namespace ingot
