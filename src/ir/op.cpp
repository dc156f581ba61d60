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
  std::span<const char* const> varying;
};

template <typename Op>
constexpr Definition define(bool has_state = false) {
  const auto infer = [](const Operands& in, const Json& json) { return from_attributes<Op>(json).infer(in); };
  Definition definition{Op::kName, infer, has_state};
  if constexpr (requires { Op::kVarying; }) definition.varying = Op::kVarying;
  return definition;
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
    define<op::PoolRows>(),
    define<op::Unary>(),
    define<op::Remember>(kWithState),
    define<op::Reshape>(),
    define<op::Unfold>(),
    define<op::Depthwise>(),
    define<op::RelativeAttention>(),
    define<op::CausalConv>(kWithState),
    define<op::GatedDelta>(kWithState),
    define<op::Route>(),
    define<op::Mixture>(),
    define<op::Math>(),
    define<op::Where>(),
    define<op::FakeQuantize>(),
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

const Definition* find_op(std::string_view name) {
  const auto* found = std::ranges::find(kOps, name, &Definition::name);
  return found == std::end(kOps) ? nullptr : found;
}

bool holds_formula(const Json& attribute) {
  return attribute.is_string() ||
         (attribute.is_array() && std::ranges::any_of(attribute.as_array("a list"), &Json::is_string));
}

Formula formula_of(const Json& item, std::string_view attribute) {
  return item.is_string() ? Formula::parse(item.as_string(attribute)) : item.as_int(attribute);
}

Types infer_with(const Operands& in, const Node& node) {
  const Definition* definition = find_op(node.op);
  if (definition == nullptr) refuse("the op '{}' is unknown", node.op);
  if (node.state >= 0 && !definition->has_state) refuse("{}: expected no state", node.op);
  try {
    const std::vector<const char*> varying = varying_attributes(node);
    if (varying.empty()) return definition->infer(in, node.attributes);
    Json::Object others = node.attributes.as_object("attributes");
    std::erase_if(others, [&](const auto& member) { return std::ranges::count(varying, member.first) > 0; });
    return definition->infer(in, others);
  } catch (const InputError& error) {
    refuse("{}: {}", node.op, error.what());
  }
}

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
           to_string(found.type));
  }
  return found.type;
}

void Operands::expect(size_t index, const std::vector<Dim>& shape, DType dtype) const {
  if (tensor(index, dtype).shape != shape) refuse_type(index, {dtype, shape});
}

void Operands::refuse_type(size_t index, const Type& expected) const {
  refuse("expected {} as input {}, found {} {}", to_string(expected), index, value(index).name,
         to_string(value(index).type));
}

int64_t Operands::width(size_t index) const {
  const Dim& last = tensor(index).shape.back();
  if (last.constant().value_or(0) < 1) refuse("input {} needs a fixed, positive last dimension", index);
  return last.fixed();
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

const Sizes& Operands::shape(size_t index) const {
  const Sizes& shape = tensor(index, dtype(index)).shape;
  checked_type(dtype(index), shape);
  is_open_ |= !std::ranges::all_of(shape, &Dim::is_constant);
  return shape;
}

size_t Operands::axis(size_t index, int64_t axis) const {
  if (axis < 0 || axis >= std::ssize(shape(index))) refuse("input {} has no axis {}", index, axis);
  return static_cast<size_t>(axis);
}

void Operands::expect_like(size_t index, const Sizes& shape, DType dtype) const {
  if (tensor(index, dtype).shape == shape) return;
  if (!may_equal(tensor(index, dtype).shape, shape)) refuse_type(index, {dtype, shape});
  is_open_ = true;
}

Sizes Operands::broadcast(Sizes shape, Sizes other) const {
  if (shape.size() < other.size()) std::swap(shape, other);
  if (shape.size() > kMostAxes) refuse("expected at most {} axes, found {}", kMostAxes, shape.size());
  other.insert(other.begin(), shape.size() - other.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim &size = shape[axis], &its = other[axis];
    if (size == 1) size = its;
    if (its == 1 || its == size) continue;
    if (size.is_constant() && its.is_constant()) refuse("the sizes of axis {} differ", axis);
    is_open_ = true;
    if (!size.is_constant()) size = its.is_constant() ? its : larger(size, its);
  }
  return shape;
}

Formula Operands::size(std::string_view attribute, int64_t field) const {
  const Json& given = node_.attributes[attribute];
  return holds_formula(given) ? formula_of(given, attribute) : field;
}

Sizes Operands::sizes(std::string_view attribute, const Shape& field) const {
  const Json& given = node_.attributes[attribute];
  if (!holds_formula(given)) return {field.begin(), field.end()};
  Sizes sizes;
  for (const Json& item : given.as_array(attribute)) sizes.push_back(formula_of(item, attribute));
  return sizes;
}

Type checked_type(DType dtype, Sizes shape) {
  double span = 1;
  for (const Dim& dim : shape) {
    const double size = dim.constant().value_or(1);
    span *= size >= 0 ? std::max(size, 1.0) : INFINITY;
  }
  if (shape.empty() || shape.size() > kMostAxes || span > INT32_MAX) {
    refuse("expected from 1 to {} axes and fewer than 2^31 elements, found {}", kMostAxes, to_string(shape));
  }
  return {dtype, std::move(shape)};
}

std::vector<const char*> varying_attributes(const Node& node) {
  std::vector<const char*> names;
  if (const Definition* definition = find_op(node.op)) {
    std::ranges::copy_if(definition->varying, std::back_inserter(names),
                         [&](const char* name) { return holds_formula(node.attributes[name]); });
  }
  return names;
}

Types infer_types(const Module& module, const Function& function, const Node& node) {
  return infer_with(Operands(module, function, node), node);
}

bool check_node(const Module& module, const Function& function, const Node& node) {
  const Operands in(module, function, node);
  const Types inferred = infer_with(in, node);
  const auto may_be = [&](const Type& type, ValueId id) {
    const Type& recorded = function.values[id].type;
    return type.dtype == recorded.dtype && may_equal(type.shape, recorded.shape);
  };
  if (!std::ranges::equal(inferred, node.outputs, may_be))
    refuse("{}: its results do not have the types on record", node.op);
  if (in.is_open() || !varying_attributes(node).empty()) return false;
  // Formulas are evaluated with rounding, so only a size that is passed on unchanged is certain.
  const auto is_certain = [&](const Dim& dim) {
    return dim.is_constant() || std::ranges::any_of(node.inputs, [&](ValueId id) {
             return id != kAbsent && std::ranges::count(function.values[id].type.shape, dim) > 0;
           });
  };
  return std::ranges::equal(inferred, node.outputs, [&](const Type& type, ValueId id) {
    return type == function.values[id].type && std::ranges::all_of(type.shape, is_certain);
  });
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
  return function.symbol(function.symbols.size() - 1);
}

}  // namespace ingot
