#include "ir/verifier.h"

#include <cmath>

#include "ir/sizes.h"

namespace ingot {
namespace {

// Far above any real model, and low enough that products of sizes cannot overflow.
constexpr int64_t kLargestSize = INT32_MAX;
constexpr double kMostElementsInACall = 0x1p52;
constexpr int64_t kMostStateBytes = int64_t{1} << 34;  // in one page or slot of every layer
constexpr size_t kMostAttributes = 64;

bool within(int64_t index, size_t count) { return index >= 0 && static_cast<size_t>(index) < count; }

void verify_value(const Module& module, const Value& value) {
  if (value.type.shape.size() > kMostAxes) refuse("a value has over {} axes", kMostAxes);
  double elements = 1;
  for (const Dim& dim : value.type.shape) {
    const double size = dim.constant().value_or(1);
    if (size < 0 || size > kLargestSize || size != std::floor(size))
      refuse("a value has an impossible dimension");
    elements *= std::max(size, 1.0);
  }
  if (elements > kMostElementsInACall) refuse("a value is impossibly large");
  if (value.weight < 0) return;
  if (!within(value.weight, module.weights.size())) refuse("weight {} does not exist", value.weight);
  const Shape& shape = module.weights[value.weight].shape;
  if (value.type != Type{module.weights[value.weight].dtype, {shape.begin(), shape.end()}}) {
    refuse("the weight {} is used with another shape than its own", value.name);
  }
}

void verify_symbols(const Function& function) {
  std::set<std::string> names;
  for (const Symbol& symbol : function.symbols) {
    if (symbol.least < INT32_MIN || symbol.least > symbol.bound || symbol.bound > kLargestSize)
      refuse("the bound of {} is impossible", symbol.name);
    if (!names.insert(Formula::symbol(symbol.name).text()).second)
      refuse("the size {} is declared twice", symbol.name);
  }
  for (const std::string& name : symbols_used(function)) {
    if (!names.contains(name)) refuse("a value has an impossible dimension: {} is not declared", name);
  }
}

void verify_function(const Module& module, const Function& function) {
  verify_symbols(function);
  std::vector<bool> defined;
  for (const Value& value : function.values) {
    verify_value(module, value);
    defined.push_back(value.weight >= 0);
  }
  const auto define = [&](ValueId id) {
    if (!within(id, defined.size()) || defined[id]) refuse("value {} cannot be defined here", id);
    defined[id] = true;
  };
  const auto use = [&](ValueId id) {
    if (!within(id, defined.size()) || !defined[id]) refuse("value {} is used before it is defined", id);
  };
  std::ranges::for_each(function.inputs, define);
  for (const Node& node : function.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kAbsent) use(id);
    }
    if (node.state != -1 && !within(node.state, module.states.size()))
      refuse("state {} does not exist", node.state);
    if (node.attributes.as_object("attributes").size() > kMostAttributes)
      refuse("a node has over {} attributes", kMostAttributes);
    std::ranges::for_each(node.outputs, define);
    check_node(module, function, node);
  }
  for (const ValueId id : function.outputs) {
    use(id);
    if (function.values[id].weight >= 0) refuse("a weight cannot be a result");
  }
}

}  // namespace

void verify(const Module& module) {
  std::ranges::for_each(module.weights, verify_weight);
  int64_t state_bytes = 0;
  for (const State& state : module.states) {
    verify_state(state);
    state_bytes += state.page_bytes() + state.slot_bytes();
    if (state_bytes > kMostStateBytes)
      refuse("the shortest sequence needs over {} GiB", kMostStateBytes >> 30);
  }
  const FormulaBudget budget;
  for (const Function& function : module.functions) verify_function(module, function);
}

}  // namespace ingot
