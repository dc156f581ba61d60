#include "tasks/call/resizing.h"

#include <cmath>

#include "ir/op.h"

namespace ingot {
namespace {

Json value_of(const Json& formula, const SymbolValues& values) {
  if (formula.is_array()) {
    Json::Array list;
    for (const Json& item : formula.as_array("formulas")) list.push_back(value_of(item, values));
    return list;
  }
  if (formula.is_number()) return formula;
  const std::string& text = formula.as_string("a formula");
  const double value = Formula::parse(text).evaluate(values);
  if (!std::isfinite(value)) refuse("{} cannot be {}", text, value);
  return value == std::floor(value) && std::abs(value) <= INT32_MAX ? Json(std::llround(value)) : Json(value);
}

}  // namespace

Json attributes_at(const Node& node, const SymbolValues& values) {
  Json attributes = node.attributes;
  if (node.formulas.is_null()) return attributes;
  for (const auto& [name, formula] : node.formulas.as_object("formulas"))
    attributes.set(name, value_of(formula, values));
  return attributes;
}

Function resized(const Module& module, const Function& stored, const std::vector<Type>& inputs,
                 const SymbolValues& values) {
  Function function{stored.name};
  std::vector<ValueId> new_ids(stored.values.size(), kAbsent);
  for (size_t id = 0; id < stored.values.size(); ++id) {
    if (stored.values[id].weight >= 0) new_ids[id] = use_weight(module, function, stored.values[id].weight);
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const ValueId id = stored.inputs[index];
    new_ids[id] = add_input(function, stored.values[id].name, inputs[index]);
  }
  for (const Node& old : stored.nodes) {
    Node node{.op = old.op, .attributes = attributes_at(old, values)};
    for (const ValueId id : old.inputs) node.inputs.push_back(id == kAbsent ? kAbsent : new_ids[id]);
    append_node(module, function, std::move(node));
    for (size_t index = 0; index < old.outputs.size(); ++index)
      new_ids[old.outputs[index]] = function.nodes.back().outputs[index];
  }
  for (const ValueId id : stored.outputs) function.outputs.push_back(new_ids[id]);
  return function;
}

}  // namespace ingot
