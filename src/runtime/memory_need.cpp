#include "runtime/memory_need.h"

#include <algorithm>

#include "ir/ops/mixture.h"

namespace ingot {
namespace {

// Each visit of a token to an expert has an input, a hidden row and an answer.
int64_t expert_bytes(const Function& function, const Node& node, std::span<const int64_t> symbols) {
  const auto mixture = match<op::Mixture>(&node);
  if (!mixture) return 0;
  const auto size = [&](op::Mixture::Input input, size_t axis) {
    return function.values[node.inputs[input]].type.shape[axis].evaluate(symbols);
  };
  const int64_t visits = size(op::Mixture::kX, 0) * mixture->active();
  return visits * (2 * size(op::Mixture::kX, 1) + size(op::Mixture::kDown, 1)) * kElementBytes;
}

// The bytes that the most demanding node reads and writes, weights aside.
int64_t widest_node(const Function& function, std::span<const int64_t> symbols) {
  int64_t widest = 0;
  for (const Node& node : function.nodes) {
    int64_t bytes = expert_bytes(function, node, symbols);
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
