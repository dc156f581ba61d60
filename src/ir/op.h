// An op is a struct in ir/ops/: its name, its options, and `infer`, which checks the operands and gives the
// types of the results. Whatever `infer` accepts, every kernel must be able to run. Some checks can be
// settled only once the symbols have values, and then `infer` runs again for each plan: see sizes.h.
//
// An op may list attributes in `kVarying`. Those may be formulas, so `infer` reads them by Operands::size().
// A kernel finds their values in the op's fields.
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
  const Packing& matrix(size_t index) const;
  // The node's state, which must be paged.
  const State& state() const;
  void expect_slot(int64_t floats) const;

  // The rest are for checks that pass whatever may hold. If they meet a symbol, the node is left open.

  // Of a dense tensor of either type.
  const Sizes& shape(size_t index) const;
  // Returns `axis`, which that tensor must have.
  size_t axis(size_t index, int64_t axis) const;
  void expect_like(size_t index, const Sizes& shape, DType dtype = DType::kF32) const;
  // As in PyTorch.
  Sizes broadcast(Sizes shape, Sizes other) const;
  // A varying attribute's formula, or else the value that its field has.
  Formula size(std::string_view attribute, int64_t field) const;
  Sizes sizes(std::string_view attribute, const Shape& field) const;

  bool is_open() const { return is_open_; }

 private:
  [[noreturn]] void refuse_type(size_t index, const Type& expected) const;
  const Value& value(size_t index) const;

  const Module& module_;
  const Function& function_;
  const Node& node_;
  mutable bool is_open_ = false;
};

using Types = std::vector<Type>;

inline Type with_width(Type type, int64_t width) {
  type.shape.back() = width;
  return type;
}

// Refuses a shape that kernels, which index with 32 bits, could not take.
Type checked_type(DType dtype, Sizes shape);

// Looks the node's op up and runs its `infer`.
Types infer_types(const Module& module, const Function& function, const Node& node);
// Refuses a node that cannot be right, with the types on record for its results, whatever values the symbols
// have. Returns whether it is right for all of them.
bool check_node(const Module& module, const Function& function, const Node& node);

// The names of the node's attributes that hold formulas.
std::vector<const char*> varying_attributes(const Node& node);

// The node's options, if it is an Op and none of them varies.
template <typename Op>
std::optional<Op> match(const Node* node) {
  if (node == nullptr || node->op != Op::kName) return std::nullopt;
  if constexpr (requires { Op::kVarying; }) {
    if (!varying_attributes(*node).empty()) return std::nullopt;
  }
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
