#include "compiler/passes/passes.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

// Keeps the values that are mentioned, numbered in the order of their first mention.
void renumber_values(Function& function) {
  std::vector<Value> kept;
  std::vector<ValueId> new_ids(function.values.size(), kAbsent);
  const auto renumber = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (id == kAbsent) continue;
      if (new_ids[id] == kAbsent) {
        new_ids[id] = static_cast<ValueId>(kept.size());
        kept.push_back(std::move(function.values[id]));
      }
      id = new_ids[id];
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

}  // namespace

// The weights end up in the order of their first use, so a step reads the file from front to back.
void remove_dead_weights(Draft& draft) {
  std::vector<Weight> weights;
  std::vector<Source> sources;
  std::vector<int> new_indices(draft.sources.size(), -1);
  for (Function& function : draft.module.functions) {
    remove_dead_nodes(function);
    renumber_values(function);
    for (Value& value : function.values) {
      if (value.weight < 0) continue;
      if (new_indices[value.weight] < 0) {
        new_indices[value.weight] = static_cast<int>(weights.size());
        weights.push_back(std::move(draft.module.weights[value.weight]));
        sources.push_back(std::move(draft.sources[value.weight]));
      }
      value.weight = new_indices[value.weight];
    }
  }
  draft.module.weights = std::move(weights);
  draft.sources = std::move(sources);
}

}  // namespace ingot
