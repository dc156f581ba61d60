#include "tasks/sampling_overrides.h"

#include <random>

namespace ingot {

SamplingOptions overridden(SamplingOptions options, const SamplingOverrides& given) {
  // A filter would do nothing to a greedy draw, so asking for one is asking to sample.
  if (options.temperature == 0 && (given.top_k || given.top_p || given.min_p)) options.temperature = 1;
  options.temperature = given.temperature.value_or(options.temperature);
  options.top_k = given.top_k.value_or(options.top_k);
  options.top_p = given.top_p.value_or(options.top_p);
  options.min_p = given.min_p.value_or(options.min_p);
  options.repetition_penalty = given.repetition_penalty.value_or(options.repetition_penalty);
  options.presence_penalty = given.presence_penalty.value_or(options.presence_penalty);
  options.frequency_penalty = given.frequency_penalty.value_or(options.frequency_penalty);
  options.logit_bias = given.logit_bias;
  options.seed = given.seed ? *given.seed : std::random_device()();
  options.validate();
  return options;
}

}  // namespace ingot
