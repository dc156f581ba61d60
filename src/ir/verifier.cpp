#include "ir/verifier.h"

#include <cstdlib>

#include "ir/op.h"
#include "ir/printer.h"

namespace ingot {
namespace {

// Far above any real model, and low enough that products of sizes cannot overflow.
constexpr int64_t kLargestSize = INT32_MAX;
// A symbol's bound is often only that of its type. No call comes near this.
constexpr int64_t kLargestLikelySize = 1 << 20;
constexpr double kMostElementsInACall = 0x1p52;
constexpr int64_t kMostStateBytes = int64_t{1} << 34;  // in one page or slot of every layer
constexpr size_t kMostAttributes = 64;

bool within(int64_t index, size_t count) { return index >= 0 && static_cast<size_t>(index) < count; }

void verify_value(const Module& module, const Function& function, const Value& value) {
  if (value.type.shape.size() > kMostAxes) refuse("a value has over {} axes", kMostAxes);
  double elements = 1;
  for (const Dim& dim : value.type.shape) {
    const bool bounded = dim.offset >= -kLargestSize && dim.offset <= kLargestSize && dim.factor >= 0 &&
                         dim.factor <= kLargestSize && dim.divisor >= 1;
    if (!bounded || (dim.is_constant() ? dim.offset < 0 : !within(dim.symbol, function.symbols.size()))) {
      refuse("a value has an impossible dimension");
    }
    const int64_t symbol =
        dim.is_constant() ? 0 : std::min(function.symbols[dim.symbol].bound, kLargestLikelySize);
    elements *= static_cast<double>(std::max<int64_t>(dim.factor * symbol + dim.offset, 1));
  }
  if (elements > kMostElementsInACall) refuse("a value is impossibly large");
  if (value.weight < 0) return;
  if (!within(value.weight, module.weights.size())) refuse("weight {} does not exist", value.weight);
  const Shape& shape = module.weights[value.weight].shape;
  if (value.type != Type{module.weights[value.weight].dtype, {shape.begin(), shape.end()}}) {
    refuse("the weight {} is used with another shape than its own", value.name);
  }
}

void verify_function(const Module& module, const Function& function) {
  for (const Symbol& symbol : function.symbols) {
    if (!within(symbol.bound, kLargestSize + 1)) refuse("the bound of {} is impossible", symbol.name);
  }
  std::vector<bool> defined;
  for (const Value& value : function.values) {
    verify_value(module, function, value);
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
    for (const Json* members : {&node.attributes, &node.formulas}) {
      if (members->is_object() && members->as_object("attributes").size() > kMostAttributes)
        refuse("a node has over {} attributes", kMostAttributes);
    }
    const Types inferred = infer_types(module, function, node);
    Types recorded;
    for (const ValueId id : node.outputs) {
      define(id);
      recorded.push_back(function.values[id].type);
    }
    if (inferred != recorded) refuse("{}: its results do not have the types on record", node.op);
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
  for (const Function& function : module.functions) verify_function(module, function);
}

}  // namespace ingot
