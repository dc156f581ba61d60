#pragma once

#include "compiler/readers/config.h"

namespace ingot {

// A scaling scheme of rotary positions, reduced to data.
struct RopeTable {
  std::vector<float> frequencies;
  float amplitude = 1;
  int64_t context_limit = 0;
  // LongRoPE: a sequence of more than `long_after` tokens turns by these at all its positions.
  std::vector<float> long_frequencies;
  int64_t long_after = 0;
};

// Accepts rope_parameters, and the older rope_theta with rope_scaling.
// A family that may turn only a part of each head gives the `usual_part`.
RopeTable read_rope(const Config& config, int64_t head_size, std::optional<double> usual_part = {});

// For a model that keeps these settings elsewhere. `scaling` names the scheme, and `size` features are
// turned.
RopeTable scaled_rope(const Config& scaling, double theta, int64_t size, int64_t context_limit);

// The base of the frequencies, which is under `key`.
double read_theta(const Config& config, std::string_view key, double fallback);

}  // namespace ingot
