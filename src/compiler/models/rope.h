#pragma once

#include "compiler/readers/config.h"

namespace ingot {

// A scaling scheme of rotary positions, reduced to data.
struct RopeTable {
  std::vector<float> frequencies;
  float amplitude = 1;
  int64_t context_limit = 0;
};

// Accepts rope_parameters, and the older rope_theta with rope_scaling.
RopeTable read_rope(const Config& config, int64_t head_size);

}  // namespace ingot
