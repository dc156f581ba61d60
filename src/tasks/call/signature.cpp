#include "tasks/call/signature.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "ir/printer.h"

namespace ingot {
namespace {

Formula formula_in(const Json& json) { return Formula::parse(json.as_string("a formula")); }

template <typename Item>
Json list_of(const std::vector<Item>& items, auto write) {
  Json::Array list;
  for (const Item& item : items) list.emplace_back(write(item));
  return list;
}

Json port_to_json(const Port& port) {
  Json json = Json::Object{{"name", port.name},
                           {"dtype", name_of(port.type)},
                           {"shape", list_of(port.shape, std::mem_fn(&Formula::text))}};
  if (port.is_wide) json.set("wide", true);
  return json;
}

std::vector<Port> ports_in(const Json& list) {
  std::vector<Port> ports;
  for (const Json& json : list.as_array("a list of tensors")) {
    const std::optional<ElementType> type = element_type_named(json["dtype"].as_string("a dtype"));
    if (!type) refuse("the dtype {} is unknown", json["dtype"].dump());
    Port& port = ports.emplace_back(Port{json["name"].as_string("a name"), *type});
    for (const Json& size : json["shape"].as_array("a shape")) port.shape.push_back(formula_in(size));
    port.is_wide = json["wide"] == Json(true);
    if (port.is_wide && port.type != ElementType::kI64) refuse("{} cannot be wide", to_string(port));
  }
  return ports;
}

std::string message_in(const Json& json) {
  return json["message"].is_null() ? "" : json["message"].as_string("a message");
}

std::optional<int64_t> bound_in(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.as_int("a bound"));
}

[[noreturn]] void refuse_input(const Port& port, const TensorView& given, std::string_view detail = "") {
  refuse("expected the input {}{}, found {}{}. Give it that type and shape", to_string(port), detail,
         name_of(given.type), to_string(given.shape));
}

void check_form(const Port& port, const TensorView& given) {
  // Reals of any width are computed alike, and so are integers.
  if (is_real(given.type) != is_real(port.type) || given.shape.size() != port.shape.size() ||
      (port.type == ElementType::kBool && given.type != port.type))
    refuse_input(port, given);
  double bytes = static_cast<double>(bytes_of(given.type));
  for (const int64_t size : given.shape) bytes *= static_cast<double>(size);
  if (bytes != static_cast<double>(given.bytes.size()) ||
      std::ranges::any_of(given.shape, [](int64_t size) { return size < 0; })) {
    refuse("the input {} has {} bytes, which do not make {}{}", port.name, given.bytes.size(),
           name_of(given.type), to_string(given.shape));
  }
}

// "s1 (dimension 1 of input_ids) is 600"
std::string describe(const Signature& signature, const std::string& symbol, double value) {
  for (const Port& input : signature.inputs) {
    const auto found = std::ranges::find(input.shape, Formula::symbol(symbol));
    if (found != input.shape.end())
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

void check_condition(const Signature& signature, const Condition& condition, const SymbolValues& values) {
  const std::vector<std::string> known = describe_symbols(signature, condition.holds, values);
  if (known.empty() || condition.holds.evaluate(values) != 0) return;
  const auto is_tiny = [&](const std::string& name) { return values.at(name) < 2; };
  if (condition.spares_tiny_sizes && std::ranges::any_of(condition.holds.symbols(), is_tiny)) return;
  refuse(
      "{}{}, and the model was exported for {}. Give it inputs for which that holds, or export it with such "
      "inputs as these",
      condition.message.empty() ? "" : condition.message + ": ", join(known, " and "),
      condition.holds.text());
}

}  // namespace

void solve_size(const Formula& size, int64_t given, SymbolValues& values) {
  for (const std::string& name : size.symbols()) {
    if (values.contains(name)) continue;
    const double offset = size.evaluate({{name, 0}}), slope = size.evaluate({{name, 1}}) - offset;
    values[name] = std::floor((static_cast<double>(given) - offset) / slope);
  }
}

std::string to_string(const Port& port) {
  return str("{}: {}{}", port.name, name_of(port.type), to_string(port.shape));
}

std::string to_string(const SymbolRange& symbol) {
  return symbol.name + (symbol.least ? str(" from {}", *symbol.least) : "") +
         (symbol.most ? str(" up to {}", *symbol.most) : "");
}

Signature Signature::from_json(const Json& task) {
  Signature signature{ports_in(task["inputs"]), ports_in(task["outputs"]), ports_in(task["buffers"])};
  for (const Json& json : task["symbols"].as_array("the symbols")) {
    signature.symbols.push_back({json["name"].as_string("a name"), bound_in(json["least"]),
                                 bound_in(json["most"]), json["computed"].as_bool("computed")});
  }
  for (const Json& json : task["conditions"].as_array("the conditions")) {
    const int64_t force = json["force"].as_int("a force");
    if (force < 0 || force > 2) refuse("the force {} is unknown", force);
    signature.conditions.push_back({formula_in(json["holds"]), message_in(json), force != 0});
  }
  for (const Json& json : task["index_checks"].as_array("the index checks")) {
    signature.index_checks.push_back({json["user"].as_string("a user"), formula_in(json["least"]),
                                      formula_in(json["end"]), message_in(json)});
  }
  return signature;
}

Json Signature::to_json() const {
  const auto symbol_to_json = [](const SymbolRange& symbol) {
    return Json::Object{{"name", symbol.name},
                        {"least", symbol.least ? Json(*symbol.least) : Json()},
                        {"most", symbol.most ? Json(*symbol.most) : Json()},
                        {"computed", symbol.is_computed}};
  };
  const auto condition_to_json = [](const Condition& condition) {
    return Json::Object{{"holds", condition.holds.text()},
                        {"force", condition.spares_tiny_sizes ? 1 : 0},
                        {"message", condition.message}};
  };
  const auto check_to_json = [](const IndexCheck& index) {
    return Json::Object{{"user", index.user},
                        {"least", index.least.text()},
                        {"end", index.end.text()},
                        {"message", index.message}};
  };
  return Json::Object{{"kind", kKind},
                      {"inputs", list_of(inputs, port_to_json)},
                      {"outputs", list_of(outputs, port_to_json)},
                      {"buffers", list_of(buffers, port_to_json)},
                      {"symbols", list_of(symbols, symbol_to_json)},
                      {"conditions", list_of(conditions, condition_to_json)},
                      {"index_checks", list_of(index_checks, check_to_json)}};
}

SymbolValues Signature::solve(std::span<const TensorView> given) const {
  if (given.size() != inputs.size())
    refuse("expected {} inputs, found {}. `ingot inspect` lists them", inputs.size(), given.size());
  SymbolValues values;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = inputs[index];
    check_form(port, given[index]);
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const Formula& size = port.shape[axis];
      const std::vector<std::string> known = describe_symbols(*this, size, values);
      solve_size(size, given[index].shape[axis], values);
      if (size.evaluate(values) == static_cast<double>(given[index].shape[axis])) continue;
      refuse_input(port, given[index], known.empty() ? "" : ", where " + join(known, " and "));
    }
  }
  return values;
}

void Signature::check(const SymbolValues& values) const {
  // PyTorch also narrows the ranges by what a model asserts, and the model's own words say more.
  for (const Condition& condition : conditions) {
    if (!condition.message.empty()) check_condition(*this, condition, values);
  }
  for (const SymbolRange& symbol : symbols) {
    const auto found = values.find(symbol.name);
    if (found == values.end()) continue;
    const double value = found->second;
    if ((symbol.least && value < static_cast<double>(*symbol.least)) ||
        (symbol.most && value > static_cast<double>(*symbol.most))) {
      refuse("{}, and the model takes {}. Stay within that, or export it with a wider range",
             describe(*this, symbol.name, value), to_string(symbol));
    }
  }
  for (const Condition& condition : conditions) check_condition(*this, condition, values);
}

}  // namespace ingot
