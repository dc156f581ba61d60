// One operation of the archive, as its lowering sees it. Arguments go by their names in ATen's schema.
#pragma once

#include "compiler/pt2/arrays/array.h"

namespace ingot::pt2 {

class OpCall {
 public:
  // Gives a tensor's present value.
  using Reader = std::function<Array(const Argument&)>;

  OpCall(Graph& graph, const Operation& operation, std::string_view name, Reader read)
      : graph_(graph), operation_(operation), name_(name), read_(std::move(read)) {}

  // The same call, with another value for its first argument.
  OpCall with_self(Array value) const;

  Graph& graph() const { return graph_; }
  const Operation& operation() const { return operation_; }
  // "add" for every overload of aten.add and aten.add_
  std::string_view name() const { return name_; }
  // The names have spaces between.
  bool is_among(std::string_view names) const;

  bool has(std::string_view name) const { return operation_[name].kind != Argument::kNone; }
  // A number counts as a tensor without dimensions.
  Array tensor(std::string_view name) const { return as_array(require(name)); }
  Array tensor(std::string_view name, double otherwise) const;
  std::optional<Array> optional_tensor(std::string_view name) const;
  // The first and the second argument, whatever their names.
  Array self() const { return as_array(operation_.first()); }
  Array other() const;
  // An entry of None, where that is allowed, has no graph.
  std::vector<Array> tensors(std::string_view name, bool allows_none = false) const;

  // "dim", which is not negative. A tensor without dimensions counts as having one.
  int64_t axis(std::optional<double> otherwise = {}) const;
  // Those that "dim" lists, or else all.
  Shape axes() const;

  Formula size(std::string_view name, std::optional<double> otherwise = {}) const;
  // A single number counts as a list of one.
  Sizes sizes(std::string_view name) const;
  // These refuse a number that varies.
  double number(std::string_view name, std::optional<double> otherwise = {}) const;
  int64_t integer(std::string_view name, std::optional<double> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const { return number(name, otherwise) != 0; }
  Shape integers(std::string_view name) const;
  // One for each of `count` axes.
  Shape per_axis(std::string_view name, int64_t count, const Shape& otherwise) const;
  std::string text(std::string_view name, std::string_view otherwise = "") const;

  // What the archive says of a result.
  ElementType type(size_t result = 0) const;
  Sizes shape(size_t result = 0) const;
  Formula result_size(int64_t axis, size_t result = 0) const;
  // That size of the result, unless PyTorch could only name it.
  std::optional<Formula> known_size(int64_t axis, size_t result = 0) const;

 private:
  const Argument& require(std::string_view name) const;
  const Argument& result_at(size_t index) const;
  Formula as_formula(const Argument& argument) const;
  Array as_array(const Argument& argument) const;

  Graph& graph_;
  const Operation& operation_;
  std::string_view name_;
  Reader read_;
};

// Results at the end may be left out, if models seldom read them.
struct Results : std::vector<Array> {
  Results(Array only) : vector{std::move(only)} {}
  Results(std::vector<Array> all) : vector(std::move(all)) {}

  // What a model that does read one is told.
  std::string_view why_left_out = "which serves only training. Export the model for inference";
};

}  // namespace ingot::pt2
