#include "artifact/call/signature.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "ir/sizes.h"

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
  if (!port.alias.empty()) json.set("alias", port.alias);
  return json;
}

std::vector<Port> ports_in(const Json& list) {
  std::vector<Port> ports;
  for (const Json& json : list.as_array("a list of tensors")) {
    const std::optional<ElementType> type = element_type_named(json["dtype"].as_string("a dtype"));
    if (!type) refuse("the dtype {} is unknown", json["dtype"].dump());
    Port& port = ports.emplace_back(Port{json["name"].as_string("a name"), *type});
    for (const Json& size : json["shape"].as_array("a shape")) port.shape.push_back(formula_in(size));
    if (!json["alias"].is_null()) port.alias = json["alias"].as_string("an alias");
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

SymbolRange symbol_in(const Json& json) {
  return {json["name"].as_string("a name"),
          bound_in(json["least"]),
          bound_in(json["most"]),
          json["computed"].as_bool("computed"),
          json["real"] == Json(true),
          json["example"].is_null() ? 0 : json["example"].as_number("an example")};
}

Json symbol_to_json(const SymbolRange& symbol) {
  return Json::Object{{"name", symbol.name},
                      {"least", symbol.least ? Json(*symbol.least) : Json()},
                      {"most", symbol.most ? Json(*symbol.most) : Json()},
                      {"computed", symbol.is_computed},
                      {"real", symbol.is_real},
                      {"example", symbol.example}};
}

std::vector<Condition> conditions_in(const Json& list) {
  std::vector<Condition> conditions;
  for (const Json& json : list.as_array("the conditions")) {
    const int64_t force = json["force"].as_int("a force");
    if (force < 0 || force > 2) refuse("the force {} is unknown", force);
    conditions.push_back({formula_in(json["holds"]), message_in(json), force != 0});
  }
  return conditions;
}

Json condition_to_json(const Condition& condition) {
  return Json::Object{{"holds", condition.holds.text()},
                      {"force", condition.spares_tiny_sizes ? 1 : 0},
                      {"message", condition.message}};
}

std::vector<IndexCheck> checks_in(const Json& list) {
  std::vector<IndexCheck> checks;
  for (const Json& json : list.as_array("the index checks")) {
    checks.push_back({json["user"].as_string("a user"), formula_in(json["least"]), formula_in(json["end"]),
                      message_in(json)});
  }
  return checks;
}

Json check_to_json(const IndexCheck& index) {
  return Json::Object{{"user", index.user},
                      {"least", index.least.text()},
                      {"end", index.end.text()},
                      {"message", index.message}};
}

std::vector<std::string> names_in(const Json& list) {
  std::vector<std::string> names;
  for (const Json& name : list.as_array("a list of names")) names.push_back(name.as_string("a name"));
  return names;
}

// They nest no deeper than JSON may.
Statements statements_in(const Json& list) {
  using namespace statement;
  Statements statements;
  if (list.is_null()) return statements;
  for (const Json& json : list.as_array("the statements")) {
    auto& action = statements.emplace_back().action;
    if (!json["run"].is_null()) {
      action = Run{json["run"].as_string("a function"), json["symbol"].as_string("a symbol"),
                   checks_in(json["index_checks"])};
    } else if (!json["assign"].is_null()) {
      Assign assign;
      for (const auto& [name, value] : json["assign"].as_object("symbols"))
        assign.symbols.emplace_back(name, formula_in(value));
      action = std::move(assign);
    } else if (!json["require"].is_null()) {
      action = Require{conditions_in(json["require"])};
    } else if (!json["cond"].is_null()) {
      action = Cond{formula_in(json["cond"]), statements_in(json["then"]), statements_in(json["else"])};
    } else if (!json["while"].is_null()) {
      action = While{formula_in(json["while"]), statements_in(json["test"]), statements_in(json["body"])};
    } else if (!json["scan"].is_null()) {
      action = Scan{formula_in(json["scan"]), names_in(json["sliced"]), names_in(json["stacked"]),
                    statements_in(json["body"])};
    } else {
      refuse("the statement {:.60} is unknown", json.dump());
    }
  }
  return statements;
}

struct StatementWriter {
  Json operator()(const Statements& statements) const {
    return list_of(statements, [&](const Statement& each) { return std::visit(*this, each.action); });
  }
  Json operator()(const statement::Run& run) const {
    return Json::Object{{"run", run.function},
                        {"symbol", run.symbol},
                        {"index_checks", list_of(run.index_checks, check_to_json)}};
  }
  Json operator()(const statement::Assign& assign) const {
    Json::Object symbols;
    for (const auto& [name, value] : assign.symbols) symbols.emplace_back(name, value.text());
    return Json::Object{{"assign", std::move(symbols)}};
  }
  Json operator()(const statement::Require& require) const {
    return Json::Object{{"require", list_of(require.conditions, condition_to_json)}};
  }
  Json operator()(const statement::Cond& cond) const {
    return Json::Object{
        {"cond", cond.predicate.text()}, {"then", (*this)(cond.then)}, {"else", (*this)(cond.otherwise)}};
  }
  Json operator()(const statement::While& loop) const {
    return Json::Object{
        {"while", loop.predicate.text()}, {"test", (*this)(loop.test)}, {"body", (*this)(loop.body)}};
  }
  Json operator()(const statement::Scan& scan) const {
    return Json::Object{{"scan", scan.count.text()},
                        {"sliced", Json::list(scan.sliced)},
                        {"stacked", Json::list(scan.stacked)},
                        {"body", (*this)(scan.body)}};
  }
};

struct StatementPrinter {
  std::string indent;

  StatementPrinter inner() const { return {indent + "  "}; }
  std::string line(std::string_view text) const { return str("{}{}\n", indent, text); }

  std::string operator()(const Statements& statements) const {
    std::string text;
    for (const Statement& each : statements) text += std::visit(*this, each.action);
    return text;
  }
  std::string operator()(const statement::Run& run) const {
    return line(str("{}{}{}()", run.symbol, run.symbol.empty() ? "" : " = ", run.function));
  }
  std::string operator()(const statement::Assign& assign) const {
    std::vector<std::string> names, values;
    for (const auto& [name, value] : assign.symbols) {
      names.push_back(name);
      values.push_back(value.text());
    }
    return line(join(names, ", ") + " = " + join(values, ", "));
  }
  std::string operator()(const statement::Require& require) const {
    std::string text;
    for (const Condition& condition : require.conditions) text += line("require " + condition.holds.text());
    return text;
  }
  std::string operator()(const statement::Cond& cond) const {
    return line("if " + cond.predicate.text()) + inner()(cond.then) + line("else") + inner()(cond.otherwise);
  }
  std::string operator()(const statement::While& loop) const {
    return line("loop") + inner()(loop.test) + inner().line("break unless " + loop.predicate.text()) +
           inner()(loop.body);
  }
  std::string operator()(const statement::Scan& scan) const {
    return line(str("repeat {} times", scan.count.text())) + inner()(scan.body);
  }
};

}  // namespace

void solve_size(const Formula& size, int64_t given, SymbolValues& values) {
  for (const std::string& name : size.symbols()) {
    if (values.contains(name)) continue;
    const double offset = size.evaluate({{name, 0}}), slope = size.evaluate({{name, 1}}) - offset;
    values[name] = std::floor((static_cast<double>(given) - offset) / slope);
  }
}

std::string to_string(const Port& port) {
  return str("{}{}: {}{}", port.name, port.alias.empty() ? "" : " (" + port.alias + ")", name_of(port.type),
             to_string(port.shape));
}

std::string to_string(const SymbolRange& symbol) {
  return symbol.name + (symbol.least ? str(" from {}", *symbol.least) : "") +
         (symbol.most ? str(" up to {}", *symbol.most) : "");
}

std::string to_string(const Statements& statements) { return StatementPrinter{}(statements); }

Signature Signature::from_json(const Json& task) {
  const FormulaBudget budget;
  Signature signature{.inputs = ports_in(task["inputs"]),
                      .outputs = ports_in(task["outputs"]),
                      .buffers = ports_in(task["buffers"]),
                      .conditions = conditions_in(task["conditions"]),
                      .index_checks = checks_in(task["index_checks"]),
                      .statements = statements_in(task["statements"])};
  for (const Json& json : task["symbols"].as_array("the symbols"))
    signature.symbols.push_back(symbol_in(json));
  return signature;
}

Json Signature::to_json() const {
  return Json::Object{{"kind", kKind},
                      {"inputs", list_of(inputs, port_to_json)},
                      {"outputs", list_of(outputs, port_to_json)},
                      {"buffers", list_of(buffers, port_to_json)},
                      {"symbols", list_of(symbols, symbol_to_json)},
                      {"conditions", list_of(conditions, condition_to_json)},
                      {"index_checks", list_of(index_checks, check_to_json)},
                      {"statements", StatementWriter{}(statements)}};
}

SymbolValues Signature::example_sizes() const {
  SymbolValues example;
  for (const SymbolRange& symbol : symbols) example[symbol.name] = symbol.example;
  return example;
}

void Signature::declare_symbols(std::span<Function> functions) const {
  const auto limit = [](int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); };
  std::map<std::string, Symbol> by_name;
  for (const SymbolRange& range : symbols) {
    by_name[range.name] = {range.name, limit(range.most.value_or(INT32_MAX)),
                           limit(range.least.value_or(INT32_MIN)), range.is_real};
  }
  for (Function& function : functions) {
    for (const std::string& name : symbols_used(function)) {
      const auto found = by_name.find(name);
      if (found == by_name.end()) refuse("the size {} is unknown", name);
      function.symbols.push_back(found->second);
    }
  }
}

}  // namespace ingot
