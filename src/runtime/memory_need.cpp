#include "runtime/memory_need.h"

#include <algorithm>

#include "ir/ops/elementwise.h"
#include "ir/ops/mixture.h"
#include "ir/sizes.h"
#include "ir/state_groups.h"

namespace ingot {
namespace {

// Each visit of a token to an expert has an input, a hidden row and an answer.
int64_t expert_bytes(const Function& function, const Node& node, const SymbolValues& symbols) {
  if (node.op != op::Mixture::kName) return 0;
  const auto size = [&](op::Mixture::Input input, size_t axis) {
    return function.values[node.inputs[input]].type.shape[axis].evaluate_whole(symbols);
  };
  const int64_t visits = size(op::Mixture::kX, 0) * size(op::Mixture::kExperts, 1);
  return visits * (2 * size(op::Mixture::kX, 1) + size(op::Mixture::kDown, 1)) * kElementBytes;
}

// For each value, and 0 for a weight.
std::vector<int64_t> activation_bytes(const Function& function, const SymbolValues& symbols) {
  std::vector<int64_t> bytes;
  bytes.reserve(function.values.size());
  for (const Value& value : function.values)
    bytes.push_back(value.weight >= 0 ? 0 : elements_at(value.type, symbols) * kElementBytes);
  return bytes;
}

int64_t largest_activation(const Function& function, std::span<const int64_t> sizes) {
  int64_t largest = 0;
  for (const ValueId id : function.outputs) largest = std::max(largest, sizes[id]);
  for (const Node& node : function.nodes) {
    if (node.op == op::Gated::kName) continue;  // fusion never stores its input
    for (const ValueId id : node.inputs) largest = std::max(largest, id == kAbsent ? 0 : sizes[id]);
  }
  return largest;
}

// The bytes that the most demanding node reads and writes, weights aside.
int64_t widest_node(const Function& function, const SymbolValues& symbols, std::span<const int64_t> sizes) {
  int64_t widest = 0;
  for (const Node& node : function.nodes) {
    int64_t bytes = expert_bytes(function, node, symbols);
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) bytes += id == kAbsent ? 0 : sizes[id];
    }
    widest = std::max(widest, bytes);
  }
  return widest;
}

}  // namespace

StateGrowth state_growth(const Module& module, const InstanceOptions& options) {
  std::array<int64_t, kMostStateGroups> sequence_pages{};
  for (const int group : decoder_groups(module)) {
    if (group > 0) sequence_pages.at(group) = window_pages(widest_window(module, group));
  }
  StateGrowth growth;
  for (const State& state : states_for(module, options)) {
    growth.per_token += state.group == 0 ? state.page_bytes() / kPageTokens : 0;
    growth.per_sequence += state.slot_bytes() + state.page_bytes() * sequence_pages.at(state.group);
  }
  return growth;
}

MemoryEstimate memory_need(const Module& module, const InstanceOptions& room, const Function& function,
                           std::span<const int64_t> numbers) {
  const SymbolValues symbols = values_of(function, numbers);
  const std::vector<int64_t> sizes = activation_bytes(function, symbols);
  MemoryEstimate need{.largest_tensor = largest_activation(function, sizes)};
  for (const Weight& weight : module.weights) need.weights += weight.bytes();
  const std::vector<int64_t> pages = group_pages(module, room);
  for (const State& state : states_for(module, room)) {
    if (state.group >= std::ssize(pages)) continue;  // loading refuses it
    need.state += state.page_bytes() * pages[state.group] + state.slot_bytes() * room.slots;
    need.largest_pages =
        std::max(need.largest_pages, state.page_bytes() * ceil_div(pages[state.group], kMostPageBuffers));
    need.largest_tensor = std::max(need.largest_tensor, state.slot_bytes() * room.slots);
  }
  const StateGrowth growth = state_growth(module, room);
  need.state_per_token = growth.per_token;
  need.state_per_sequence = growth.per_sequence;
  // Doubled for the residual stream and for the kernels' own copies of their inputs.
  need.working = 2 * widest_node(function, symbols, sizes);
  return need;
}

}  // namespace ingot
