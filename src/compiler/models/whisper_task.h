// What the transcription loop must know of a Whisper checkpoint: its ids and its front end.
#pragma once

#include "compiler/readers/checkpoint.h"

namespace ingot {

struct AlignmentHead {
  int64_t layer = 0;
  int64_t head = 0;

  auto operator<=>(const AlignmentHead&) const = default;
};

// The cross-attention heads that follow the speech in time, in rising order. There is at least one.
std::vector<AlignmentHead> whisper_alignment_heads(const Checkpoint& checkpoint);

// The description that tasks/speech/windowed/settings.h reads.
Json whisper_task(const Checkpoint& checkpoint);

}  // namespace ingot
