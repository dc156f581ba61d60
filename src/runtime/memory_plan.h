#pragma once

#include <cstdint>
#include <vector>

namespace ingot {

// A block of memory that is needed from one step to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  size_t first_step = 0;
  size_t last_step = 0;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

// Places blocks, given in order of first step, so that no two which are needed at once overlap.
MemoryPlan plan_memory(const std::vector<Lifetime>& blocks);

}  // namespace ingot
