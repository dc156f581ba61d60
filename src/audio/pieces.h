#pragma once

#include "audio/loudness.h"
#include "audio/source.h"

namespace ingot::audio {

// Calls visit(samples, start) on pieces of at most `longest` samples that make up the source, each cut at the
// quietest place within its last `search`. Returns the number of samples in all.
int64_t for_each_piece(Source& source, size_t longest, size_t search, auto visit) {
  std::vector<float> samples;
  int64_t start = 0;
  for (bool more = true; more;) {
    more = fill_to(source, samples, longest + 1);
    const size_t cut = more ? quietest_cut(samples, longest - search, longest) : samples.size();
    visit(std::span<const float>(samples).first(cut), start);
    samples.erase(samples.begin(), samples.begin() + static_cast<ptrdiff_t>(cut));
    start += static_cast<int64_t>(cut);
  }
  return start;
}

}  // namespace ingot::audio
