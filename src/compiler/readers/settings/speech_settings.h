// The files beside a speech checkpoint that say how sound becomes features, and how tokens are chosen.
#pragma once

#include "audio/mel.h"
#include "compiler/readers/checkpoint.h"

namespace ingot {

// The task's `mel`. Refuses a feature extractor that differs from `mel`, its family's.
Json checked_mel(const Checkpoint& checkpoint, audio::MelSettings mel);

// For a model that always takes the likeliest of `vocabulary` tokens: refuses settings that would not.
void require_plain_greedy(const Checkpoint& checkpoint, int64_t vocabulary);

}  // namespace ingot
