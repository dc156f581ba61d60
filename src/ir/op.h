// An op is a struct in ir/ops/: its name, its options, and `infer`, which checks the operands and gives the
// types of the results. Whatever `infer` accepts, every kernel must be able to run.
#pragma once

#include "ir/attributes.h"
#include "ir/module.h"

namespace ingot {

// The inputs of one node, with the checks that ops share. Each check refuses what does not pass.
class Operands {
 public:
  Operands(const Module& module, const Function& function, const Node& node)
      : module_(module), function_(function), node_(node) {}

  bool has(size_t index) const { return index < node_.inputs.size() && node_.inputs[index] != kAbsent; }
  size_t count() const { return node_.inputs.size(); }
  void expect_at_most(size_t count) const;
  DType dtype(size_t index) const { return value(index).type.dtype; }

  // A dense tensor of at least one dimension.
  const Type& tensor(size_t index, DType dtype = DType::kF32) const;
  // The same, of exactly this shape.
  void expect(size_t index, const std::vector<Dim>& shape, DType dtype = DType::kF32) const;
  // The last dimension of a float tensor, which must be a positive constant.
  int64_t width(size_t index) const;
  // The shape of a dense tensor of either type, which must have no symbol.
  Shape fixed(size_t index) const;
  // Returns `axis`, which that tensor must have.
  size_t axis(size_t index, int64_t axis) const;
  const Packing& matrix(size_t index) const;
  // The node's state, which must be paged.
  const State& state() const;
  void expect_slot(int64_t floats) const;

 private:
  const Value& value(size_t index) const;

  const Module& module_;
  const Function& function_;
  const Node& node_;
};

using Types = std::vector<Type>;

inline Type with_width(Type type, int64_t width) {
  type.shape.back() = width;
  return type;
}

// Refuses a shape that kernels, which index with 32 bits, could not take.
Type fixed_type(DType dtype, const Shape& shape);
// As in PyTorch.
std::vector<Dim> broadcast(std::vector<Dim> shape, std::vector<Dim> other);

// Looks the node's op up and runs its `infer`.
Types infer_types(const Module& module, const Function& function, const Node& node);

// The node's options, if it is an Op.
template <typename Op>
std::optional<Op> match(const Node* node) {
  if (node == nullptr || node->op != Op::kName) return std::nullopt;
  return from_attributes<Op>(node->attributes);
}

// Appends a node to `function`, and returns its first result.
ValueId append_node(const Module& module, Function& function, Node node);

template <typename Op>
ValueId append(const Module& module, Function& function, const Op& op, std::vector<ValueId> inputs,
               int state = -1) {
  return append_node(module, function, {Op::kName, std::move(inputs), {}, to_attributes(op), state});
}

ValueId add_input(Function& function, std::string name, Type type);
ValueId use_weight(const Module& module, Function& function, int weight);
Dim add_symbol(Function& function, std::string name, int64_t bound);

}  // namespace ingot
