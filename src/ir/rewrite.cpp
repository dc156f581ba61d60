#include "ir/rewrite.h"

#include <algorithm>
#include <ranges>

namespace ingot {

Uses::Uses(const Function& function) : producers_(function.values.size()), readers_(function.values.size()) {
  for (const Node& node : function.nodes) {
    for (const ValueId id : node.outputs) producers_[id] = &node;
    for (const ValueId id : node.inputs) {
      if (id != kAbsent) readers_[id].push_back(&node);
    }
  }
  for (const ValueId id : function.outputs) readers_[id].push_back(nullptr);
}

void remove_dead_nodes(Function& function) {
  std::vector<bool> needed(function.values.size());
  for (const ValueId id : function.outputs) needed[id] = true;
  std::vector<Node> kept;
  for (Node& node : std::views::reverse(function.nodes)) {
    if (node.state < 0 && std::ranges::none_of(node.outputs, [&](ValueId id) { return needed[id]; }))
      continue;
    for (const ValueId id : node.inputs) {
      if (id != kAbsent) needed[id] = true;
    }
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  function.nodes = std::move(kept);
}

void renumber_values(Function& function, const std::vector<Value>& values) {
  std::vector<Value> kept;
  std::map<ValueId, ValueId> new_ids{{kAbsent, kAbsent}};
  const auto renumber = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      const auto [entry, is_new] = new_ids.try_emplace(id, static_cast<ValueId>(kept.size()));
      if (is_new) kept.push_back(values[id]);
      id = entry->second;
    }
  };
  renumber(function.inputs);
  for (Node& node : function.nodes) {
    renumber(node.inputs);
    renumber(node.outputs);
  }
  renumber(function.outputs);
  function.values = std::move(kept);
}

}  // namespace ingot
