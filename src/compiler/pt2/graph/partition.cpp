#include "compiler/pt2/graph/partition.h"

#include <ranges>

#include "ir/ops/layout.h"
#include "ir/rewrite.h"

namespace ingot::pt2 {
namespace {

struct Share {
  std::set<int> nodes;
  std::map<ValueId, int> borrowed;  // and the part that computes each
  std::set<ValueId> lent;
};

std::vector<Share> share_out(const Function& whole, const std::vector<Part>& parts) {
  std::vector<int> producers(whole.values.size(), -1), owners(whole.nodes.size(), -1);
  for (int node = 0; node < std::ssize(whole.nodes); ++node) {
    for (const ValueId id : whole.nodes[node].outputs) producers[id] = node;
  }
  std::vector<Share> shares(parts.size());
  std::vector<int> before;  // the parts that must have run
  for (int index = 0; index < std::ssize(parts); ++index) {
    for (; !before.empty() && before.back() != parts[index].after; before.pop_back()) {
      for (const int node : shares[before.back()].nodes) owners[node] = -1;
    }
    before.push_back(index);
    for (std::vector<ValueId> waiting = values_wanted({parts[index]}); !waiting.empty();) {
      const ValueId id = waiting.back();
      waiting.pop_back();
      const int node = id == kAbsent ? -1 : producers[id];
      if (node < 0 || owners[node] == index) continue;
      if (owners[node] >= 0) {
        shares[index].borrowed[id] = owners[node];
        continue;
      }
      owners[node] = index;
      shares[index].nodes.insert(node);
      waiting.insert(waiting.end(), whole.nodes[node].inputs.begin(), whole.nodes[node].inputs.end());
    }
  }
  return shares;
}

// A result that only renames an input lies in that input's memory, which the next iteration overwrites while
// it still has to read it. An `expand` to the same shape is a copy.
void copy_passed_inputs(Function& function) {
  std::set<ValueId> in_inputs(function.inputs.begin(), function.inputs.end());
  for (Node& node : function.nodes) {
    if (node.op != op::View::kName || !in_inputs.contains(node.inputs[0])) continue;
    in_inputs.insert(node.outputs[0]);
    if (std::ranges::count(function.outputs, node.outputs[0]) > 0) node.op = op::Expand::kName;
  }
}

// Its ids are still those of the whole, and it has no values.
Function outline(const Function& whole, const Part& part, const Share& share) {
  Function function{.name = part.name, .outputs = part.results};
  function.outputs.insert(function.outputs.end(), share.lent.begin(), share.lent.end());
  std::set<ValueId> needed(function.outputs.begin(), function.outputs.end());
  for (const int index : std::views::reverse(share.nodes)) {
    const Node& node = whole.nodes[index];
    size_t given = 0;
    for (const ValueId id : node.outputs) given += needed.erase(id);
    if (given == 0) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    function.nodes.push_back(node);
  }
  std::ranges::reverse(function.nodes);
  std::ranges::copy_if(needed, std::back_inserter(function.inputs),
                       [&](ValueId id) { return id != kAbsent && whole.values[id].weight < 0; });
  if (part.feeds_itself) copy_passed_inputs(function);
  return function;
}

}  // namespace

std::vector<ValueId> values_wanted(const std::vector<Part>& parts) {
  std::vector<ValueId> values;
  for (const Part& part : parts) {
    values.insert(values.end(), part.results.begin(), part.results.end());
    values.insert(values.end(), part.hoisted.begin(), part.hoisted.end());
  }
  return values;
}

std::vector<Function> partition(Function whole, const std::vector<Part>& parts) {
  std::vector<Share> shares = share_out(whole, parts);
  std::vector<Function> functions(parts.size());
  // From the last, since what a part computes depends on what later ones read.
  for (size_t index = parts.size(); index-- > 0;) {
    Function& function = functions[index] = outline(whole, parts[index], shares[index]);
    for (const ValueId id : function.inputs) {
      const auto lender = shares[index].borrowed.find(id);
      if (lender == shares[index].borrowed.end()) continue;
      shares[lender->second].lent.insert(id);
      whole.values[id].name = str("kept.{}", id);
    }
    renumber_values(function, whole.values);
  }
  return functions;
}

}  // namespace ingot::pt2
