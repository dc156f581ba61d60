#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>

#include "runtime/plan.h"

namespace ingot {

// First fit. Layers repeat the same few sizes, so the holes that one leaves suit the next.
MemoryPlan plan_memory(const std::vector<Lifetime>& blocks) {
  MemoryPlan plan;
  std::multimap<int64_t, const Lifetime*> live;
  for (const Lifetime& block : blocks) {
    std::erase_if(live, [&](const auto& entry) { return entry.second->last_step < block.first_step; });
    int64_t offset = 0;
    for (const auto& [start, other] : live) {
      if (offset + block.bytes <= start) break;
      offset = std::max(offset, round_up(start + other->bytes, kTensorAlignment));
    }
    live.emplace(offset, &block);
    plan.offsets.push_back(offset);
    plan.bytes = std::max(plan.bytes, offset + block.bytes);
  }
  return plan;
}

}  // namespace ingot
