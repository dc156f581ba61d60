#pragma once

#include "cli/commands.h"
#include "text/sampler.h"

namespace ingot::cli {

// `options` as the flags change them, with a random seed unless one is given. Refuses a value outside its
// range.
SamplingOptions with_flags(SamplingOptions options, const SamplingFlags& flags);

}  // namespace ingot::cli
