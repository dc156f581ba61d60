#include "compiler/pt2/variables.h"

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/ops/attention.h"
#include "compiler/pt2/ops/precision.h"
#include "compiler/pt2/ops/views.h"

namespace ingot::pt2 {
namespace {

// Reading and writing recurse through them.
constexpr int kDeepestView = 500;

bool is_row_major(const Symbols& symbols, const Argument& tensor) {
  const Shape sizes = symbols.typical(tensor, "sizes"), strides = symbols.typical(tensor, "strides");
  double expected = 1;
  for (size_t axis = std::min(sizes.size(), strides.size()); axis-- > 0;) {
    if (sizes[axis] > 1 && static_cast<double>(strides[axis]) != expected) return false;
    expected *= static_cast<double>(sizes[axis]);
  }
  return true;
}

// A result whose name is in use could become a view of itself.
void add_names(const Operation& operation, std::set<std::string>& named) {
  for (const auto& [name, argument] : operation.arguments) {
    if (argument.kind == Argument::kTensor) named.insert(argument.text);
    for (const Argument& item : argument.items) named.insert(item.text);
  }
  for (const Argument& result : operation.results) {
    if (result.kind == Argument::kTensor && !named.insert(result.text).second)
      refuse("defines {:.80} twice, or after using it. Save the program again", result.text);
  }
}

}  // namespace

Variables::Variables(Graph& graph, const Program& program) : graph_(graph) {
  std::set<std::string> named = {""};  // which is the text of whatever is no tensor
  for (const Operation& operation : program.operations) {
    const Meaning meaning = meaning_of(operation.target);
    const Argument& first = operation.first();
    add_names(operation, named);
    // Such as atleast_1d(a, b), whose results are views of different tensors.
    if (first.kind == Argument::kList && meaning.sharing != Sharing::kNever) {
      for (const Argument& each : first.items) entangled_.insert(owner_of(each.text));
      for (const Argument& each : operation.results) entangled_.insert(each.text);
    }
    if (first.kind != Argument::kTensor || operation.results.empty()) continue;
    if (first.text.empty() || operation.results[0].kind != Argument::kTensor) continue;
    if (meaning.in_place) {
      same_as_[operation.results[0].text] = same_as(first.text);
      writes_[owner_of(first.text)] = 0;
    }
    if (meaning.sharing == Sharing::kNever) continue;
    if (meaning.sharing == Sharing::kUnlessCopied && is_copied(operation, meaning.name)) continue;
    const auto base = views_.find(same_as(first.text));
    const int depth = base == views_.end() ? 1 : base->second.depth + 1;
    if (depth > kDeepestView)
      refuse("takes over {} views of views. Copy the tensor in between", kDeepestView);
    for (size_t index = 0; index < operation.results.size(); ++index)
      views_[operation.results[index].text] = {&operation, index, meaning.sharing, owner_of(first.text),
                                               depth};
  }
}

const std::string& Variables::same_as(const std::string& name) const {
  const auto found = same_as_.find(name);
  return found == same_as_.end() ? name : found->second;
}

const std::string& Variables::owner_of(const std::string& name) const {
  const auto found = views_.find(same_as(name));
  return found == views_.end() ? same_as(name) : found->second.owner;
}

int Variables::writes_to(const std::string& name) const {
  const auto found = writes_.find(owner_of(name));
  return found == writes_.end() ? 0 : found->second;
}

// The archive gives the strides of both, and a copy is row-major or has a format of its own.
bool Variables::is_copied(const Operation& operation, std::string_view name) const {
  const Argument &from = operation.first(), &to = operation.results[0];
  const Symbols& symbols = graph_.symbols;
  if (operation["copy"].number != 0) return true;
  if ((*from.description)["dtype"] != (*to.description)["dtype"]) return true;
  const bool is_same = is_row_major(symbols, from) == is_row_major(symbols, to);
  return name == "contiguous" && !is_row_major(symbols, to)
             ? symbols.typical(from, "strides") != symbols.typical(to, "strides")
             : !is_same;
}

void Variables::define(const Argument& tensor, Array value) {
  // Lowerings then meet only one kind of empty tensor.
  if (product(value.shape) == 0) value = filled(graph_, value.shape, 0, value.type);
  variables_[same_as(tensor.text)] = {std::move(value), writes_to(tensor.text)};
}

Array Variables::read(const Argument& tensor) {
  const auto found = variables_.find(same_as(tensor.text));
  if (found == variables_.end()) {
    const auto why = left_out_.find(tensor.text);
    if (why != left_out_.end()) refuse("reads {}", why->second);
    refuse("reads {:.80}, which nothing defines. Save the program again", tensor.text);
  }
  if (const auto view = views_.find(found->first);
      view != views_.end() && found->second.writes != writes_to(tensor.text))
    define(tensor, lower(*view->second.operation).at(view->second.result));
  return found->second.value;
}

void Variables::write(const Argument& tensor, Array value) {
  const auto found = views_.find(same_as(tensor.text));
  if (found == views_.end()) {
    if (entangled_.contains(same_as(tensor.text)))
      refuse("writes to one of several tensors that a single op took views of. Take them one by one");
    ++writes_[same_as(tensor.text)];
    define(tensor, std::move(value));
    return;
  }
  const View& view = found->second;
  const Operation& operation = *view.operation;
  const Array base = read(operation.first());
  if (view.sharing == Sharing::kReadOnly)
    refuse("writes through {} in {}. Make a new tensor instead", operation.target, operation.module);
  value.scores = nullptr;
  if (view.sharing == Sharing::kSliced) {
    const Range range = range_of(call_of(operation));
    value = overwrite(base, range, reshape(value, with_size(base.shape, range.axis, range.count)));
  } else if (view.sharing == Sharing::kAnyOtherView) {
    // The same view of the elements' numbers says where each came from.
    const Formula count = product(base.shape);
    const Array numbers = reshape(iota(graph_, count), base.shape);
    const Array places =
        meaning_of(operation.target).lowering->lower(call_of(operation).with_self(numbers)).at(view.result);
    value = put(reshape(base, {count}), 0, places, value);
  }
  write(operation.first(), reshape(value, base.shape));
}

OpCall Variables::call_of(const Operation& operation) {
  return {graph_, operation, meaning_of(operation.target).name,
          [this](const Argument& tensor) { return read(tensor); }};
}

Array Variables::as_described(Array value, const Argument& tensor) {
  Sizes shape = graph_.symbols.read(tensor, "sizes");
  for (size_t axis = 0; axis < shape.size() && shape.size() == value.shape.size(); ++axis) {
    const std::optional<std::string> name = graph_.symbols.first_unknown(shape[axis]);
    if (!name) continue;
    if (shape[axis] == Formula::symbol(*name)) graph_.symbols.define(*name, value.shape[axis]);
    shape[axis] = value.shape[axis];
  }
  return relabel(cast(std::move(value), element_type_numbered((*tensor.description)["dtype"])), shape);
}

Results Variables::lower(const Operation& operation) {
  const OpCall call = call_of(operation);
  // An empty result needs no work, and so no lowering has to provide for it.
  const auto empty_result = [&](size_t index) -> std::optional<Array> {
    if (operation.results[index].kind != Argument::kTensor) return std::nullopt;
    const Sizes shape = call.shape(index);
    const auto is_unknown = [&](const Formula& size) {
      return graph_.symbols.first_unknown(size).has_value();
    };
    if (product(shape) != 0 || std::ranges::any_of(shape, is_unknown)) return std::nullopt;
    return filled(graph_, shape, 0, call.type(index));
  };
  std::vector<Array> empties;
  while (empties.size() < operation.results.size()) {
    const std::optional<Array> empty = empty_result(empties.size());
    if (!empty) break;
    empties.push_back(*empty);
  }
  if (!empties.empty() && empties.size() == operation.results.size()) return empties;

  Results results = meaning_of(operation.target).lowering->lower(call);
  while (results.size() < operation.results.size() && empty_result(results.size())) results.emplace_back();
  results.resize(std::min(results.size(), operation.results.size()));
  for (size_t index = 0; index < results.size(); ++index) {
    if (const std::optional<Array> empty = empty_result(index)) {
      results[index] = *empty;
    } else if (operation.results[index].kind == Argument::kTensor) {
      check_precision(call, results[index], call.type(index));
      results[index] = as_described(std::move(results[index]), operation.results[index]);
    }
    results[index].scores = index == 0 ? follow_scores(call, results[0]) : nullptr;
  }
  return results;
}

void Variables::run(const Operation& operation) {
  const Results results = lower(operation);
  for (size_t index = results.size(); index < operation.results.size(); ++index)
    left_out_[operation.results[index].text] =
        str("result {} of {}, {}", index, graph_.user, results.why_left_out);
  if (meaning_of(operation.target).in_place && !results.empty()) {
    write(operation.first(), results[0]);
    return;
  }
  for (size_t index = 0; index < results.size(); ++index) define(operation.results[index], results[index]);
}

}  // namespace ingot::pt2
