#include "tasks/call/guards.h"

#include <algorithm>

#include "base/error.h"
#include "base/numeric.h"
#include "base/strings.h"
#include "ir/printer.h"

namespace ingot {
namespace {

[[noreturn]] void refuse_input(const Port& port, const TensorView& given, std::string_view detail = "") {
  refuse("expected the input {}{}, found {}{}. Give it that type and shape", to_string(port), detail,
         name_of(given.type), to_string(given.shape));
}

void check_form(const Port& port, const TensorView& given) {
  // Reals of any width are computed alike, and so are integers.
  if (is_real(given.type) != is_real(port.type) || computed_as(given.type) != computed_as(port.type) ||
      given.shape.size() != port.shape.size() || (port.type == ElementType::kBool && given.type != port.type))
    refuse_input(port, given);
  double bytes = static_cast<double>(bytes_of(given.type));
  for (const int64_t size : given.shape) bytes *= static_cast<double>(size);
  if (bytes != static_cast<double>(given.bytes.size()) ||
      std::ranges::any_of(given.shape, [](int64_t size) { return size < 0; })) {
    refuse("the input {} has {} bytes, which do not make {}{}", port.name, given.bytes.size(),
           name_of(given.type), to_string(given.shape));
  }
}

// "input_ids.dim1 is 600". A symbol whose name does not say where it is from is explained.
std::string describe(const Signature& signature, const std::string& symbol, double value) {
  for (const Port& input : signature.inputs) {
    const auto found = std::ranges::find(input.shape, symbol, &Formula::text);
    if (found != input.shape.end() && symbol.find(".dim") == std::string::npos)
      return str("{} (dimension {} of {}) is {}", symbol, found - input.shape.begin(), input.name, value);
  }
  const bool is_computed = std::ranges::any_of(
      signature.symbols, [&](const SymbolRange& range) { return range.name == symbol && range.is_computed; });
  return str("{}{} is {}", symbol, is_computed ? " (a number that the model reads from a tensor)" : "",
             value);
}

// Empty if any has no value.
std::vector<std::string> describe_symbols(const Signature& signature, const Formula& formula,
                                          const SymbolValues& values) {
  std::vector<std::string> parts;
  for (const std::string& name : formula.symbols()) {
    if (!values.contains(name)) return {};
    parts.push_back(describe(signature, name, values.at(name)));
  }
  return parts;
}

}  // namespace

void check_condition(const Signature& signature, const Condition& condition, const SymbolValues& values) {
  const std::set<std::string> names = condition.holds.symbols();
  const auto is_known = [&](const std::string& name) { return values.contains(name); };
  if (names.empty() || !std::ranges::all_of(names, is_known) || condition.holds.evaluate(values) != 0) return;
  const auto is_tiny = [&](const std::string& name) { return values.at(name) < 2; };
  if (condition.spares_tiny_sizes && std::ranges::any_of(names, is_tiny)) return;
  refuse(
      "{}{}, and the model was exported for {}. Give it inputs for which that holds, or export it with such "
      "inputs as these",
      condition.message.empty() ? "" : condition.message + ": ",
      join(describe_symbols(signature, condition.holds, values), " and "), condition.holds.text());
}

SymbolValues solve_symbols(const Signature& signature, std::span<const TensorView> given) {
  const std::vector<Port>& inputs = signature.inputs;
  if (given.size() != inputs.size())
    refuse("expected {} inputs, found {}. `ingot inspect` lists them", inputs.size(), given.size());
  SymbolValues values;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = inputs[index];
    check_form(port, given[index]);
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const Formula& size = port.shape[axis];
      const std::vector<std::string> known = describe_symbols(signature, size, values);
      solve_size(size, given[index].shape[axis], values);
      if (size.evaluate(values) == static_cast<double>(given[index].shape[axis])) continue;
      refuse_input(port, given[index], known.empty() ? "" : ", where " + join(known, " and "));
    }
  }
  return values;
}

void check_symbols(const Signature& signature, const SymbolValues& values) {
  // PyTorch also narrows the ranges by what a model asserts, and the model's own words say more.
  for (const Condition& condition : signature.conditions) {
    if (!condition.message.empty()) check_condition(signature, condition, values);
  }
  for (const SymbolRange& symbol : signature.symbols) {
    const auto found = values.find(symbol.name);
    if (found == values.end()) continue;
    const double value = found->second;
    if ((symbol.least && value < static_cast<double>(*symbol.least)) ||
        (symbol.most && value > static_cast<double>(*symbol.most))) {
      refuse("{}, and the model takes {}. Stay within that, or export it with a wider range",
             describe(signature, symbol.name, value), to_string(symbol));
    }
  }
  for (const Condition& condition : signature.conditions) check_condition(signature, condition, values);
}

void check_indices(const IndexCheck& check, Bytes indices, const SymbolValues& values) {
  const int64_t least = check.least.evaluate_whole(values), end = check.end.evaluate_whole(values);
  for (size_t at = 0; at < indices.size(); at += sizeof(int32_t)) {
    const auto index = load<int32_t>(&indices[at]);
    if (index >= least && index < end) continue;
    if (!check.message.empty()) refuse("{}: {}", check.user, check.message);
    refuse("{} was given the index {}, and takes {} to {}. Check the inputs", check.user, index, least,
           end - 1);
  }
}

}  // namespace ingot
