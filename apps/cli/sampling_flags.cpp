#include "cli/sampling_flags.h"

#include <random>

namespace ingot::cli {

SamplingOptions with_flags(SamplingOptions options, const SamplingFlags& flags) {
  // A filter would do nothing to a greedy draw, so asking for one is asking to sample.
  if (options.temperature == 0 && (flags.top_k || flags.top_p || flags.min_p)) options.temperature = 1;
  options.temperature = flags.temperature.value_or(options.temperature);
  options.top_k = flags.top_k.value_or(options.top_k);
  options.top_p = flags.top_p.value_or(options.top_p);
  options.min_p = flags.min_p.value_or(options.min_p);
  options.repetition_penalty = flags.repetition_penalty.value_or(options.repetition_penalty);
  options.presence_penalty = flags.presence_penalty.value_or(options.presence_penalty);
  options.frequency_penalty = flags.frequency_penalty.value_or(options.frequency_penalty);
  options.seed = flags.seed ? *flags.seed : std::random_device()();
  options.validate();
  return options;
}

}  // namespace ingot::cli
