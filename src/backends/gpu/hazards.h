#pragma once

#include <span>
#include <vector>

#include "runtime/plan.h"

namespace ingot::gpu {

// The memory that commands have touched since the last barrier.
class Hazards {
 public:
  // Notes one command, and returns whether a barrier must come before it.
  bool add(std::span<const Region> reads, std::span<const Region> writes) {
    const bool conflict = overlap(reads, writes_) || overlap(writes, writes_) || overlap(writes, reads_);
    if (conflict) clear();
    reads_.insert(reads_.end(), reads.begin(), reads.end());
    writes_.insert(writes_.end(), writes.begin(), writes.end());
    return conflict;
  }
  void clear() {
    reads_.clear();
    writes_.clear();
  }

 private:
  static bool overlap(std::span<const Region> these, std::span<const Region> those) {
    for (const Region& a : these) {
      for (const Region& b : those) {
        if (a.overlaps(b)) return true;
      }
    }
    return false;
  }

  std::vector<Region> reads_;
  std::vector<Region> writes_;
};

}  // namespace ingot::gpu
