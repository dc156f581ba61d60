#include <map>
#include <set>

#include "compiler/passes/passes.h"
#include "ir/ops.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

constexpr int kByRows = 0, kByColumns = 1;

// The nodes from some products up to one last product, all of which treat each head or feature on its own.
// Devices can then take a share of those each, and need to meet only for the last product's sum.
class SplitBlock {
 public:
  SplitBlock(const Module& module, const Function& function, const Uses& uses, const Node& last)
      : module_(module), function_(function), uses_(uses), nodes_{&last} {
    cuts_[last.inputs[1]] = kByColumns;
    const bool is_sound = trace(last.inputs[0]) && std::ranges::all_of(nodes_, [&](const Node* node) {
                            return node == &last || std::ranges::all_of(uses.readers(node->outputs[0]),
                                                                        [&](const Node* reader) {
                                                                          return nodes_.contains(reader);
                                                                        });
                          });
    if (!is_sound) cuts_.clear();
  }

  // The axis of each weight, by its value. Empty if there is no such block.
  const std::map<ValueId, int>& cuts() const { return cuts_; }

 private:
  bool trace(ValueId id) {
    const Node* node = uses_.producer(id);
    if (node == nullptr) return false;
    if (!nodes_.insert(node).second) return true;
    const auto input = [&](size_t index) { return input_or_absent(*node, index); };
    const auto type = [&](size_t index) -> const Type& { return function_.values[input(index)].type; };
    if (node->op == op::Linear::kName) {
      cuts_[input(1)] = kByRows;
      if (input(2) != kAbsent) cuts_[input(2)] = kByRows;
      return true;
    }
    if (node->op == op::Attention::kName) {
      if (input(op::Attention::kSinks) != kAbsent) cuts_[input(op::Attention::kSinks)] = kByRows;
      return trace(input(0)) && trace(input(1)) && trace(input(2)) && is_sole_reader(*node);
    }
    if (node->op == op::Binary::kName) return type(0) == type(1) && trace(input(0)) && trace(input(1));
    if (node->op == op::Norm::kName) return type(1).shape.back() != type(0).shape.back() && trace(input(0));
    if (node->op == op::Slice::kName) return is_merged(uses_.producer(input(0))) && trace(input(0));
    constexpr std::string_view kPassing[] = {op::Gated::kName, op::Unary::kName, op::Rope::kName,
                                             op::TakeRows::kName};
    return std::ranges::count(kPassing, node->op) > 0 && trace(input(0));
  }

  // Of its state. A layer that reads another's keys would need that one's share of the heads.
  bool is_sole_reader(const Node& node) const {
    return std::ranges::count(function_.nodes, node.state, &Node::state) == 1;
  }

  bool is_merged(const Node* node) const {
    return match<op::Linear>(node) &&
           !module_.weights[function_.values[node->inputs[1]].weight].parts.empty();
  }

  const Module& module_;
  const Function& function_;
  const Uses& uses_;
  std::set<const Node*> nodes_;
  std::map<ValueId, int> cuts_;
};

// Perhaps after being scaled or capped.
bool is_result(const Uses& uses, ValueId id) {
  return std::ranges::all_of(uses.readers(id), [&](const Node* reader) {
    return reader == nullptr || (reader->op == op::Unary::kName && is_result(uses, reader->outputs[0]));
  });
}

std::map<ValueId, int> cuts_in(const Module& module, const Function& function) {
  const Uses uses(function);
  std::map<ValueId, int> cuts;
  for (const Node& node : function.nodes) {
    if (node.op == op::Embed::kName) {
      cuts[node.inputs[1]] = kByRows;
    } else if (node.op == op::Mixture::kName && node.inputs.size() <= op::Mixture::kUpBias) {
      cuts[node.inputs[op::Mixture::kUp]] = kByRows;
      cuts[node.inputs[op::Mixture::kDown]] = kByColumns;
    } else if (node.op == op::Linear::kName) {
      const SplitBlock block(module, function, uses, node);
      // In a chain of products, the last of one block cannot also be the first of the next.
      if (std::ranges::none_of(block.cuts(), [&](const auto& cut) { return cuts.contains(cut.first); }))
        cuts.insert(block.cuts().begin(), block.cuts().end());
      if (input_or_absent(node, 2) == kAbsent && is_result(uses, node.outputs[0]))
        cuts.emplace(node.inputs[1], kByRows);
    }
  }
  return cuts;
}

}  // namespace

void mark_split_axes(Module& module) {
  // Only a weight whose uses all agree can be cut.
  std::vector<std::set<std::optional<int>>> wishes(module.weights.size());
  for (const Function& function : module.functions) {
    const std::map<ValueId, int> cuts = cuts_in(module, function);
    for (ValueId id = 0; id < std::ssize(function.values); ++id) {
      const int weight = function.values[id].weight;
      if (weight >= 0) wishes[weight].insert(cuts.contains(id) ? std::optional(cuts.at(id)) : std::nullopt);
    }
  }
  for (size_t weight = 0; weight < wishes.size(); ++weight) {
    if (wishes[weight].size() == 1) module.weights[weight].split_axis = *wishes[weight].begin();
  }
}

}  // namespace ingot
