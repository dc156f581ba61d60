#include "engine/pace.h"

#include <algorithm>

namespace ingot {
namespace {

// A step may take this long, or as long as so many of the lightest, below which a large model's speed
// suffers.
constexpr double kLongestSeconds = 0.3;
constexpr double kLongestInLightest = 8;
// A step is heavy by what it takes beyond so many of the lightest, and light work is owed a share of that.
constexpr double kHeavyInLightest = 4;
constexpr double kOwedShare = 1.0 / 3;

}  // namespace

void Pace::add_step(double seconds, int64_t prompt_rows) {
  lightest_seconds_ = std::min(lightest_seconds_, seconds);
  owed_seconds_ = (seconds - kHeavyInLightest * lightest_seconds_) * kOwedShare;
  if (prompt_rows == 0) return;
  // Halves and doubles, so that a device needs plans for few sizes.
  const double longest = std::max(kLongestSeconds, kLongestInLightest * lightest_seconds_);
  const double affordable = static_cast<double>(prompt_rows) * longest / seconds;
  while (seconds > longest && chunk_ / 2 >= kLeastChunk && static_cast<double>(chunk_) > affordable)
    chunk_ /= 2;
  if (affordable > 2.5 * static_cast<double>(chunk_)) chunk_ = std::min(2 * chunk_, most_rows_);
}

void Pace::add_rest(double seconds) {
  lightest_seconds_ = std::min(lightest_seconds_, seconds);
  owed_seconds_ -= seconds;
}

}  // namespace ingot
