// The one function that importing records, with every branch and loop body in it. Each node is tried at the
// example's sizes, but decisions may rest only on formulas.
#pragma once

#include <variant>

#include "compiler/pt2/archive/symbols.h"
#include "compiler/pt2/graph/constants.h"
#include "compiler/pt2/graph/partition.h"
#include "compiler/pt2/graph/quantized.h"
#include "ir/op.h"

namespace ingot::pt2 {

// Attributes that are given as formulas.
using Varying = std::vector<std::pair<const char*, std::variant<Formula, Sizes>>>;

template <typename Op>
Node node_of(const Op& op, const std::vector<ValueId>& inputs = {}) {
  return {.op = Op::kName, .inputs = inputs, .attributes = to_attributes(op)};
}

class Host;

class Graph {
 public:
  Symbols symbols;
  // The indices that a call must look at, and how.
  std::vector<std::pair<ValueId, IndexCheck>> index_checks;
  // The conditions on the sizes.
  std::vector<Condition> conditions;
  // What is being lowered, for messages: "embedding in tokens (Embedding)".
  std::string user;
  Host* host = nullptr;  // for the block that is being lowered

  ValueId input(std::string name, ElementType type, const Sizes& shape);
  // The tensor must not be empty.
  ValueId stored(const std::string& name, const StoredTensor& tensor);
  ValueId literal(double value, DType dtype);
  ValueId integer(int64_t value);
  // The same constant, computed only once however many others are made from it.
  ValueId shared(ValueId constant);
  // (codes - zeros) * scales, of constants: integers [rows, columns], and floats [rows, groups]. A matrix
  // that is made of it keeps the codes, which lie within the bounds.
  ValueId dequantized(ValueId codes, ValueId scales, ValueId zeros, Bounds bounds);
  // A constant of two dimensions, as `linear` and `embed` take it.
  ValueId matrix(ValueId constant, ElementType type);

  // Returns the first result; all have this `shape`. A node like an earlier one is not added again.
  ValueId emit(Node node, const Sizes& shape, const Varying& varying = {});
  ValueId view(ValueId id, Sizes shape);

  // Integers whose bounds do not fit 32 bits are wide: the value holds their low words, and has a twin for
  // the high words. Whatever rearranges the one is emitted for the other too.
  bool is_wide(ValueId id) const { return facts_[id].high != kAbsent; }
  // Of any integers.
  ValueId high_words(ValueId id);
  Bounds bounds(ValueId id) const { return facts_[id].bounds; }
  // Of integers that are not wide.
  ValueId with_bounds(ValueId id, Bounds bounds);
  // For a node whose results are low words and high words.
  ValueId emit_wide(Node node, const Sizes& shape, Bounds bounds);

  bool has_matrices_of(ElementType type) const { return matrix_types_.contains(type); }
  const Sizes& shape(ValueId id) const { return function_.values[id].type.shape; }
  DType dtype(ValueId id) const { return function_.values[id].type.dtype; }
  // Whether it depends on neither the inputs nor their sizes, and is small enough to be stored.
  bool is_constant(ValueId id) const { return facts_[id].is_constant; }
  // The number in a constant of one element.
  std::optional<double> number(ValueId id);
  // Null for inputs and weights. Valid until the next node is added.
  const Node* producer(ValueId id) const;
  ValueId before_views(ValueId id) const;

  // Makes `node` the producer of the value. Its inputs are earlier values or constants.
  void replace(ValueId id, Node node);
  // For each value, how many of the results and of the nodes that they depend on read it.
  std::vector<int> count_readers(const std::vector<ValueId>& results) const;
  // The values before `first` that have to be computed, and that nodes from there on read.
  std::vector<ValueId> read_since(ValueId first) const;
  ValueId next_value() const { return static_cast<ValueId>(facts_.size()); }
  bool keeps_codes(ValueId matrix) const { return facts_[matrix].grids.has_value(); }
  void scale_rows(ValueId matrix, ValueId factors);

  // A result is never a weight, and has its own name.
  ValueId result(ValueId id, std::string name);
  // Makes a function of each part, with every constant as a weight.
  Draft finish(const std::vector<Part>& parts);

 private:
  struct Facts {
    bool is_constant = false;
    int node = -1;
    std::string origin;  // of a constant: the archive's name for its largest part
    int64_t origin_size = 0;
    int stages = 0;  // of a constant: how many computed weights, each made of the last, lead to it
    std::optional<StoredTensor> stored;
    std::optional<double> number;
    Bounds bounds;
    ValueId high = kAbsent;
    std::optional<Grids> grids;
  };

  ValueId add_weight(const std::string& name, Source source, DType dtype, bool is_matrix);
  ValueId add_node(Node node, const Sizes& shape, const Varying& varying);
  ValueId record(Node node, const Types& types, bool is_constant);
  Shape example_shape(ValueId id) const { return evaluate(shape(id), symbols.example); }
  void add_stage(ValueId weight, ValueId made_of);
  std::optional<Grids> grids_of(ValueId constant) const;
  std::set<ValueId> ancestors(ValueId id) const;
  Source source_of(ValueId constant, const Shape& shape) const;
  void fold_constants(const std::vector<int>& readers);

  Draft draft_;
  Function function_;
  std::vector<Facts> facts_;             // of each value
  std::map<std::string, ValueId> made_;  // by a description of what they hold
  std::map<std::string, int> name_counts_;
  std::set<ElementType> matrix_types_;
  int64_t stored_elements_ = 0;
  int64_t steps_ = 0;
};

}  // namespace ingot::pt2
