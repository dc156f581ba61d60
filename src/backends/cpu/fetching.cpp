#include "backends/cpu/fetching.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace ingot::cpu {
namespace {

constexpr int64_t kTrials = 32;
// The first products may wait for the disk. And what else the machine does may change.
constexpr int64_t kProductsBefore = 64, kProductsBetween = 1 << 15;
// A smaller one shows little but the threads' meeting.
constexpr int64_t kLeastTimedBytes = 256 << 10;

}  // namespace

// Their number shares no factor with that of a layer's products, so each way gets all of those.
FetchingChoice::FetchingChoice() : ways_{{1, 2048, 0}, {4, 0, 0}, {4, 1024, 0}, {2, 0, 4096}, {1, 0, 8192}} {
  best_ = ways_[0];
  costs_.resize(ways_.size() * kTrials);
}

std::optional<size_t> FetchingChoice::next_trial(int64_t bytes) {
  if (bytes < kLeastTimedBytes) return std::nullopt;
  const int64_t turn = products_++ % kProductsBetween - kProductsBefore;
  return turn >= 0 && turn < std::ssize(costs_) ? std::optional(turn % ways_.size()) : std::nullopt;
}

void FetchingChoice::record(size_t way, int64_t bytes, double seconds) {
  const int64_t turn = (products_ - 1) % kProductsBetween - kProductsBefore;
  costs_[way * kTrials + turn / ways_.size()] = seconds / static_cast<double>(bytes);
  if (turn + 1 < std::ssize(costs_)) return;
  double least = INFINITY;
  for (size_t each = 0; each < ways_.size(); ++each) {
    // The slowest quarter may have been interrupted.
    const std::span own = std::span(costs_).subspan(each * kTrials, kTrials);
    std::ranges::sort(own);
    const double cost = std::reduce(own.begin(), own.end() - kTrials / 4);
    if (cost < least) least = cost, best_ = ways_[each];
  }
}

}  // namespace ingot::cpu
