#pragma once

#include <cstdint>
#include <optional>

#include "text/sampler.h"

namespace ingot {

// What a user asks for. Whatever is not given stays as the model's publisher set it.
struct SamplingOverrides {
  std::optional<float> temperature;
  std::optional<int> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  std::optional<float> presence_penalty;
  std::optional<float> frequency_penalty;
  std::optional<uint64_t> seed;
  LogitBias logit_bias;
};

// The seed is random unless one is given. Refuses a value outside its range.
SamplingOptions overridden(SamplingOptions options, const SamplingOverrides& given);

}  // namespace ingot
