#include "compiler/pt2/ops/op_call.h"

#include <cmath>

#include "base/strings.h"
#include "compiler/pt2/arrays/functions.h"

namespace ingot::pt2 {

OpCall OpCall::with_self(Array value) const {
  return {graph_, operation_, name_,
          [first = &operation_.first(), value = std::move(value), read = read_](const Argument& tensor) {
            return &tensor == first ? value : read(tensor);
          }};
}

bool OpCall::is_among(std::string_view names) const {
  return std::ranges::count(split(names, ' '), name_) > 0;
}

const Argument& OpCall::require(std::string_view name) const {
  if (!has(name)) refuse("has no argument '{}', so Ingot does not know this form of it", name);
  return operation_[name];
}

const Argument& OpCall::result_at(size_t index) const {
  if (index >= operation_.results.size() || operation_.results[index].kind != Argument::kTensor)
    refuse("expected a tensor as result {}", index);
  return operation_.results[index];
}

Formula OpCall::as_formula(const Argument& argument) const {
  if (argument.kind == Argument::kSymbolic) return graph_.symbols.read(*argument.description);
  if (argument.kind == Argument::kNumber) return argument.number;
  const std::optional<double> constant =
      argument.kind == Argument::kTensor ? read_(argument).uniform() : std::nullopt;
  if (!constant)
    refuse("takes a tensor where Ingot needs a number that is known at export. Give it a Python number");
  return *constant;
}

Array OpCall::as_array(const Argument& argument) const {
  if (argument.kind == Argument::kTensor) return read_(argument);
  const Formula value = as_formula(argument);
  const bool meets_reals =
      operation_.first().kind == Argument::kTensor && read_(operation_.first()).is_real();
  const bool is_real = argument.is_real || (meets_reals && value.constant());
  // A formula has neither all the digits of an integer nor the sign of a zero.
  if (argument.kind == Argument::kNumber && is_real)
    return {&graph_, graph_.literal(argument.number, DType::kF32), ElementType::kF32};
  if (argument.kind == Argument::kNumber) return {&graph_, graph_.integer(argument.whole), ElementType::kI64};
  return scalar(graph_, value, is_real ? ElementType::kF32 : ElementType::kI64);
}

Array OpCall::tensor(std::string_view name, double otherwise) const {
  return has(name)
             ? tensor(name)
             : as_array({.kind = Argument::kNumber, .number = otherwise, .whole = std::llround(otherwise)});
}

std::optional<Array> OpCall::optional_tensor(std::string_view name) const {
  return has(name) ? std::optional(tensor(name)) : std::nullopt;
}

Array OpCall::other() const {
  if (operation_.arguments.size() < 2) refuse("expected two arguments");
  return as_array(operation_.arguments[1].second);
}

std::vector<Array> OpCall::tensors(std::string_view name, bool allows_none) const {
  std::vector<Array> arrays;
  for (const Argument& item : require(name).items)
    arrays.push_back(allows_none && item.kind == Argument::kNone ? Array{} : as_array(item));
  return arrays;
}

int64_t OpCall::axis(std::optional<double> otherwise) const {
  return Array::checked_axis(integer("dim", otherwise), std::max<int64_t>(self().rank(), 1));
}

Shape OpCall::axes() const {
  const Shape listed = integers("dim");
  return listed.empty() || self().rank() == 0 ? all_axes(self()) : listed;
}

Formula OpCall::size(std::string_view name, std::optional<double> otherwise) const {
  return !has(name) && otherwise ? *otherwise : as_formula(require(name));
}

Sizes OpCall::sizes(std::string_view name) const {
  const Argument& argument = operation_[name];
  if (has(name) && argument.kind != Argument::kList) return {as_formula(argument)};
  constexpr size_t kLongest = 32;  // two for each dimension
  if (argument.items.size() > kLongest) refuse("expected at most {} numbers as {}", kLongest, name);
  Sizes list;
  for (const Argument& item : argument.items) list.push_back(as_formula(item));
  return list;
}

double OpCall::number(std::string_view name, std::optional<double> otherwise) const {
  const Formula value = size(name, otherwise);
  if (!value.constant()) fixed(value, name);
  return value.evaluate({});
}

int64_t OpCall::integer(std::string_view name, std::optional<double> otherwise) const {
  return fixed(size(name, otherwise), name);
}

Shape OpCall::integers(std::string_view name) const {
  Shape list;
  for (const Formula& item : sizes(name)) list.push_back(fixed(item, name));
  return list;
}

Shape OpCall::per_axis(std::string_view name, int64_t count, const Shape& otherwise) const {
  Shape list = integers(name);
  if (list.empty()) list = otherwise;
  if (list.size() == 1) list.resize(count, list[0]);
  if (std::ssize(list) != count) refuse("expected {} numbers as {}", count, name);
  return list;
}

std::string OpCall::text(std::string_view name, std::string_view otherwise) const {
  return has(name) ? operation_[name].text : std::string(otherwise);
}

ElementType OpCall::type(size_t result) const {
  return element_type_numbered((*result_at(result).description)["dtype"]);
}

Sizes OpCall::shape(size_t result) const { return graph_.symbols.read(result_at(result), "sizes"); }

Formula OpCall::result_size(int64_t axis, size_t result) const {
  const Sizes sizes = shape(result);
  return sizes[Array::checked_axis(axis, std::ssize(sizes))];
}

std::optional<Formula> OpCall::known_size(int64_t axis, size_t result) const {
  const Formula size = result_size(axis, result);
  return graph_.symbols.first_unknown(size) ? std::nullopt : std::optional(size);
}

}  // namespace ingot::pt2
