// Fewer, larger products: a device then waits less often, and reads each input once.
#include <map>

#include "compiler/passes/passes.h"
#include "ir/ops.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

using Linears = std::vector<const Node*>;
enum Input : uint8_t { kX, kMatrix, kBias };

// "layers.0.q_proj.weight" and "layers.0.k_proj.weight" give "layers.0.q_proj+k_proj.weight".
std::string joint_name(const std::string& first, const std::string& next) {
  const size_t end = first.rfind('.');
  const size_t next_end = next.rfind('.');
  if (end == std::string::npos || next_end == std::string::npos) return first + "+" + next;
  const size_t start = next.substr(0, next_end).rfind('.') + 1;
  const bool are_siblings = first.starts_with(next.substr(0, start));
  return first.substr(0, end) + "+" + next.substr(are_siblings ? start : 0);
}

// Builds a function's list of nodes anew, while Uses still describes the old one.
class Merger {
 public:
  Merger(Draft& draft, Function& function) : draft_(draft), function_(function), old_(function), uses_(old_) {
    function.nodes.clear();
    for (int index = 0; index < std::ssize(draft.module.weights); ++index)
      weight_indices_.emplace(draft.module.weights[index].name, index);
  }

  void merge_gated() {
    for (const Node& node : old_.nodes) {
      if (!try_gated(node, 0) && !try_gated(node, 1)) function_.nodes.push_back(node);
    }
    remove_dead_nodes(function_);
  }

  void merge_siblings() {
    for (const Node& node : old_.nodes) {
      const Linears siblings = siblings_of(node);
      if (siblings.size() < 2) {
        function_.nodes.push_back(node);
      } else if (siblings[0] == &node) {
        append_slices(siblings);
      }
    }
  }

 private:
  // Negative unless that input is a weight.
  int weight_of(const Node& linear, Input input) const {
    const ValueId id = input_or_absent(linear, input);
    return id == kAbsent ? -1 : old_.values[id].weight;
  }

  const Packing& packing_of(const Node& linear) const {
    return *draft_.module.weights[weight_of(linear, kMatrix)].packing;
  }

  bool is_mergeable(const Node* node) const {
    return match<op::Linear>(node) &&
           (input_or_absent(*node, kBias) == kAbsent || weight_of(*node, kBias) >= 0);
  }

  bool fit_together(const Node* a, const Node* b) const {
    return is_mergeable(a) && is_mergeable(b) && a->inputs[kX] == b->inputs[kX] &&
           packing_of(*a).format == packing_of(*b).format;
  }

  // A linear that feeds `gated` is left alone, since a slice between the two would stop their fusion.
  Linears siblings_of(const Node& node) const {
    const auto is_free = [&](const Node* linear) {
      return std::ranges::none_of(uses_.readers(linear->outputs[0]),
                                  [](const Node* reader) { return match<op::Gated>(reader).has_value(); });
    };
    Linears siblings;
    if (!is_mergeable(&node) || !is_free(&node)) return siblings;
    for (const Node* reader : uses_.readers(node.inputs[kX])) {
      if (fit_together(&node, reader) && is_free(reader)) siblings.push_back(reader);
    }
    return siblings;
  }

  // The weight that joins one input of all the linears. Functions that merge the same parts share it.
  ValueId joint_weight(const Linears& linears, Input input, bool interleave) {
    std::string name;
    std::vector<Source> parts;
    std::vector<WeightPart> described;
    for (const Node* linear : linears) {
      const int weight = weight_of(*linear, input);
      const int64_t rows = packing_of(*linear).rows;
      parts.push_back(weight >= 0 ? draft_.sources[weight] : from_floats({rows}, std::vector<float>(rows)));
      const std::string& part = draft_.module.weights[weight_of(*linear, kMatrix)].name;
      described.push_back({weight >= 0 ? draft_.module.weights[weight].name : "zeros", rows});
      name = name.empty() ? part : joint_name(name, part);
    }
    if (input == kBias) name = name.substr(0, name.rfind(".weight")) + ".bias";
    if (interleave) name += " (interleaved)";

    const auto [entry, is_new] = weight_indices_.try_emplace(name);
    if (is_new) {
      entry->second =
          draft_.add_weight(name, interleave ? interleaved(parts[0], parts[1]) : concatenated(parts),
                            input == kMatrix ? std::optional(packing_of(*linears[0]).layout) : std::nullopt);
      draft_.module.weights.back().parts = std::move(described);
      draft_.module.weights.back().interleaved = interleave;
    }
    return use_weight(draft_.module, function_, entry->second);
  }

  ValueId append_joint_linear(const Linears& linears, bool interleave) {
    std::vector<ValueId> inputs{linears[0]->inputs[kX], joint_weight(linears, kMatrix, interleave)};
    if (std::ranges::any_of(linears, [&](const Node* linear) { return weight_of(*linear, kBias) >= 0; })) {
      inputs.push_back(joint_weight(linears, kBias, interleave));
    }
    return append(draft_.module, function_, op::Linear{}, inputs);
  }

  void append_slices(const Linears& linears) {
    const ValueId joint = append_joint_linear(linears, false);
    op::Slice slice;
    for (const Node* linear : linears) {
      slice = {slice.start + slice.width, packing_of(*linear).rows};
      function_.nodes.push_back({op::Slice::kName, {joint}, linear->outputs, to_attributes(slice)});
    }
  }

  bool try_gated(const Node& product, size_t gate_side) {
    const auto binary = match<op::Binary>(&product);
    if (!binary || binary->arithmetic != op::Arithmetic::kMultiply) return false;
    const Node* activation = uses_.private_producer(product.inputs[gate_side]);
    const auto unary = match<op::Unary>(activation);
    if (!unary || unary->scale != 1 || unary->shift != 0) return false;
    const Node* gate = uses_.private_producer(activation->inputs[0]);
    const Node* up = uses_.private_producer(product.inputs[1 - gate_side]);
    if (!fit_together(gate, up) || packing_of(*gate).rows != packing_of(*up).rows) return false;

    const ValueId joint = append_joint_linear({gate, up}, true);
    function_.nodes.push_back(
        {op::Gated::kName, {joint}, product.outputs, to_attributes(op::Gated{unary->activation})});
    return true;
  }

  Draft& draft_;
  Function& function_;
  const Function old_;
  const Uses uses_;
  std::map<std::string, int> weight_indices_;  // by name
};

}  // namespace

void merge_gated_linears(Draft& draft) {
  for (Function& function : draft.module.functions) Merger(draft, function).merge_gated();
}

void merge_sibling_linears(Draft& draft) {
  for (Function& function : draft.module.functions) Merger(draft, function).merge_siblings();
}

}  // namespace ingot
