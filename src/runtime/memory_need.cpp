#include "runtime/memory_need.h"

#include <algorithm>

namespace ingot {
namespace {

// The bytes that the most demanding node reads and writes, weights aside.
int64_t widest_node(const Function& function, std::span<const int64_t> symbols) {
  int64_t widest = 0;
  for (const Node& node : function.nodes) {
    int64_t bytes = 0;
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id == kAbsent || function.values[id].weight >= 0) continue;
        int64_t elements = 1;
        for (const Dim& dim : function.values[id].type.shape) elements *= dim.evaluate(symbols);
        bytes += elements * kElementBytes;
      }
    }
    widest = std::max(widest, bytes);
  }
  return widest;
}

}  // namespace

MemoryEstimate memory_need(const Module& module, const InstanceOptions& room, const Function& function,
                           std::span<const int64_t> symbols) {
  MemoryEstimate need;
  for (const Weight& weight : module.weights) need.weights += weight.bytes();
  for (const State& state : states_for(module, room)) {
    if (state.group >= std::ssize(room.pages)) continue;  // loading refuses it
    need.state += state.page_bytes() * room.pages[state.group] + state.slot_bytes() * room.slots;
    need.state_per_token += state.group == 0 ? state.page_bytes() / kPageTokens : 0;
    need.state_per_sequence += state.slot_bytes();
  }
  // Doubled for the residual stream and for the kernels' own copies of their inputs.
  need.working = 2 * widest_node(function, symbols);
  return need;
}

}  // namespace ingot
