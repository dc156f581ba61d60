// What passes over a function share.
#pragma once

#include "ir/module.h"

namespace ingot {

// Who makes each value and who reads it. Valid until nodes are added, moved or removed.
class Uses {
 public:
  explicit Uses(const Function& function);

  // Null for inputs, weights and kAbsent.
  const Node* producer(ValueId id) const { return id == kAbsent ? nullptr : producers_[id]; }
  // A null entry stands for the caller, who reads the function's results.
  const std::vector<const Node*>& readers(ValueId id) const { return readers_[id]; }
  // The producer of a value that is read once, so that its reader may absorb it; otherwise null.
  const Node* private_producer(ValueId id) const {
    return id != kAbsent && readers_[id].size() == 1 ? producers_[id] : nullptr;
  }

 private:
  std::vector<const Node*> producers_;
  std::vector<std::vector<const Node*>> readers_;
};

inline ValueId input_or_absent(const Node& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kAbsent;
}

// Drops the nodes that neither a result nor a state depends on.
void remove_dead_nodes(Function& function);

// Gives the function those of `values` that it mentions, numbered in the order of their first mention.
void renumber_values(Function& function, const std::vector<Value>& values);

}  // namespace ingot
