#include "ir/op.h"

#include <cmath>

#include "ir/ops.h"
#include "ir/printer.h"

namespace ingot {
namespace {

struct Definition {
  std::string_view name;
  Types (*infer)(const Operands&, const Json&);
  bool has_state;
};

template <typename Op>
constexpr Definition define(bool has_state = false) {
  return {Op::kName, [](const Operands& in, const Json& json) { return from_attributes<Op>(json).infer(in); },
          has_state};
}

constexpr bool kWithState = true;

constexpr Definition kOps[] = {
    define<op::Attention>(kWithState),
    define<op::Binary>(),
    define<op::Embed>(),
    define<op::Gated>(),
    define<op::Linear>(),
    define<op::Norm>(),
    define<op::Rope>(),
    define<op::Rotary>(),
    define<op::Sample>(),
    define<op::Adjust>(),
    define<op::PoolTail>(),
    define<op::Score>(),
    define<op::Slice>(),
    define<op::TakeRows>(),
    define<op::Unary>(),
    define<op::Remember>(kWithState),
    define<op::Reshape>(),
    define<op::Unfold>(),
    define<op::Depthwise>(),
    define<op::RelativeAttention>(),
    define<op::CausalConv>(kWithState),
    define<op::GatedDelta>(kWithState),
    define<op::Mixture>(),
    define<op::Math>(),
    define<op::Where>(),
    define<op::View>(),
    define<op::Transpose>(),
    define<op::Narrow>(),
    define<op::Overwrite>(),
    define<op::Expand>(),
    define<op::Concat>(),
    define<op::Iota>(),
    define<op::Gather>(),
    define<op::Scatter>(),
    define<op::Reduce>(),
    define<op::Cumulate>(),
    define<op::Softmax>(),
    define<op::TopK>(),
    define<op::Matmul>(),
    define<op::Attend>(),
    define<op::Patches>(),
    define<op::Pool>(),
    define<op::WideBinary>(),
    define<op::WideCumulate>(),
};

ValueId add_value(Function& function, Value value) {
  function.values.push_back(std::move(value));
  return static_cast<ValueId>(function.values.size() - 1);
}

}  // namespace

void Operands::expect_at_most(size_t count) const {
  if (node_.inputs.size() > count) refuse("expected at most {} inputs, found {}", count, node_.inputs.size());
}

const Value& Operands::value(size_t index) const {
  if (!has(index)) refuse("input {} is missing", index);
  return function_.values[node_.inputs[index]];
}

const Type& Operands::tensor(size_t index, DType dtype) const {
  const Value& found = value(index);
  const bool packed = found.weight >= 0 && module_.weights[found.weight].packing;
  if (packed || found.type.dtype != dtype || found.type.shape.empty()) {
    refuse("expected a dense {} tensor as input {}, found {} {}", to_string(dtype), index, found.name,
           to_string(found.type, function_));
  }
  return found.type;
}

void Operands::expect(size_t index, const std::vector<Dim>& shape, DType dtype) const {
  if (tensor(index, dtype).shape == shape) return;
  refuse("expected {} as input {}, found {} {}", to_string({dtype, shape}, function_), index,
         value(index).name, to_string(value(index).type, function_));
}

int64_t Operands::width(size_t index) const {
  const Dim last = tensor(index).shape.back();
  if (!last.is_constant() || last.offset < 1)
    refuse("input {} needs a fixed, positive last dimension", index);
  return last.offset;
}

Shape Operands::fixed(size_t index) const {
  Shape shape;
  for (const Dim& dim : tensor(index, dtype(index)).shape) {
    if (!dim.is_constant()) refuse("input {} needs a fixed shape", index);
    shape.push_back(dim.offset);
  }
  fixed_type(dtype(index), shape);
  return shape;
}

size_t Operands::axis(size_t index, int64_t axis) const {
  if (axis < 0 || axis >= std::ssize(fixed(index))) refuse("input {} has no axis {}", index, axis);
  return static_cast<size_t>(axis);
}

const Packing& Operands::matrix(size_t index) const {
  const int weight = value(index).weight;
  if (weight < 0 || !module_.weights[weight].packing) refuse("expected a weight matrix as input {}", index);
  return *module_.weights[weight].packing;
}

const State& Operands::state() const {
  if (node_.state < 0 || !module_.states[node_.state].is_paged()) refuse("expected a paged state");
  return module_.states[node_.state];
}

void Operands::expect_slot(int64_t floats) const {
  if (node_.state < 0 || module_.states[node_.state].slot_floats != floats) {
    refuse("expected a state with slots of {} numbers", floats);
  }
}

Type fixed_type(DType dtype, const Shape& shape) {
  double span = 1;
  for (const int64_t size : shape)
    span *= size < 0 ? INFINITY : static_cast<double>(std::max<int64_t>(size, 1));
  if (shape.empty() || shape.size() > kMostAxes || span > INT32_MAX) {
    refuse("expected from 1 to {} axes and fewer than 2^31 elements, found {}", kMostAxes, to_string(shape));
  }
  return {dtype, {shape.begin(), shape.end()}};
}

std::vector<Dim> broadcast(std::vector<Dim> shape, std::vector<Dim> other) {
  if (shape.size() < other.size()) std::swap(shape, other);
  if (shape.size() > kMostAxes) refuse("expected at most {} axes, found {}", kMostAxes, shape.size());
  other.insert(other.begin(), shape.size() - other.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) shape[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != shape[axis]) refuse("the sizes of axis {} differ", axis);
  }
  return shape;
}

Types infer_types(const Module& module, const Function& function, const Node& node) {
  const auto* definition = std::ranges::find(kOps, node.op, &Definition::name);
  if (definition == std::end(kOps)) refuse("the op '{}' is unknown", node.op);
  if (node.state >= 0 && !definition->has_state) refuse("{}: expected no state", node.op);
  try {
    return definition->infer(Operands(module, function, node), node.attributes);
  } catch (const InputError& error) {
    refuse("{}: {}", node.op, error.what());
  }
}

ValueId append_node(const Module& module, Function& function, Node node) {
  for (Type& type : infer_types(module, function, node)) {
    node.outputs.push_back(add_value(function, {.type = std::move(type)}));
  }
  const Node& added = function.nodes.emplace_back(std::move(node));
  return added.outputs.empty() ? kAbsent : added.outputs[0];
}

ValueId add_input(Function& function, std::string name, Type type) {
  return function.inputs.emplace_back(
      add_value(function, {.type = std::move(type), .name = std::move(name)}));
}

ValueId use_weight(const Module& module, Function& function, int weight) {
  const Weight& source = module.weights[weight];
  const Type type{source.dtype, {source.shape.begin(), source.shape.end()}};
  return add_value(function, {.type = type, .name = source.name, .weight = weight});
}

Dim add_symbol(Function& function, std::string name, int64_t bound) {
  function.symbols.push_back({std::move(name), bound});
  return Dim::of_symbol(static_cast<int>(function.symbols.size() - 1));
}

}  // namespace ingot
