// What the timestamps among a window's tokens say. All times are audio positions from the window's start.
#pragma once

#include "tasks/speech/windowed/settings.h"

namespace ingot::windowed {

struct Stretch {
  int64_t start = 0;
  int64_t end = 0;
  std::span<const Token> tokens;  // with its timestamps
};

struct Division {
  std::vector<Stretch> stretches;
  int64_t covered = 0;  // where the next window starts; at least 1
};

// Two timestamps in a row divide stretches. Text after the last such pair may have been cut off by the
// window's end, and is left for the next window unless a timestamp closes it. No time exceeds `length`.
Division divide(std::span<const Token> tokens, const SpecialTokens& ids, int64_t length);

}  // namespace ingot::windowed
