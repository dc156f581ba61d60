#include "compiler/passes/passes.h"
#include "ir/rewrite.h"

namespace ingot {

// The weights end up in the order of their first use, so a step reads the file from front to back.
void remove_dead_weights(Draft& draft) {
  std::vector<Weight> weights;
  std::vector<Source> sources;
  std::vector<int> new_indices(draft.sources.size(), -1);
  for (Function& function : draft.module.functions) {
    remove_dead_nodes(function);
    renumber_values(function, function.values);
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
