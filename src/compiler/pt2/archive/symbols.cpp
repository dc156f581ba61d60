#include "compiler/pt2/archive/symbols.h"

#include <algorithm>

#include "base/error.h"

namespace ingot::pt2 {
namespace {

constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {{"FloorDiv", "//"},
                                                                        {"CleanDiv", "//"},
                                                                        {"Mod", "%"},
                                                                        {"PythonMod", "%"},
                                                                        {"Rational", "/"},
                                                                        {"IntTrueDiv", "/"},
                                                                        {"FloatTrueDiv", "/"},
                                                                        {"Equality", "=="},
                                                                        {"Unequality", "!="},
                                                                        {"StrictLessThan", "<"},
                                                                        {"LessThan", "<="},
                                                                        {"StrictGreaterThan", ">"},
                                                                        {"GreaterThan", ">="},
                                                                        {"And", "and"},
                                                                        {"Or", "or"},
                                                                        {"Pow", "pow"},
                                                                        {"PowByNatural", "pow"},
                                                                        {"FloatPow", "pow"},
                                                                        {"Max", "max"},
                                                                        {"Min", "min"},
                                                                        {"Abs", "abs"},
                                                                        {"FloorToInt", "floor"},
                                                                        {"CeilToInt", "ceil"},
                                                                        {"ceiling", "ceil"},
                                                                        {"TruncToInt", "trunc"},
                                                                        {"RoundToInt", "round"},
                                                                        {"OpaqueUnaryFn_sqrt", "sqrt"},
                                                                        {"OpaqueUnaryFn_log", "log"},
                                                                        {"OpaqueUnaryFn_log2", "log2"},
                                                                        {"BitwiseFn_bitwise_and", "&"},
                                                                        {"BitwiseFn_bitwise_or", "|"},
                                                                        {"BitwiseFn_bitwise_xor", "^"},
                                                                        {"torch._sym_sqrt", "sqrt"},
                                                                        {"math.log", "log"},
                                                                        {"math.log2", "log2"},
                                                                        {"math.floor", "floor"},
                                                                        {"math.ceil", "ceil"},
                                                                        {"math.trunc", "trunc"}};
constexpr std::string_view kWrappers[] = {"Symbol",  "Integer",  "Float",
                                          "ToFloat", "Identity", "torch.sym_float"};

std::string archived_name(const std::string& symbol) { return symbol.substr(0, symbol.find('.')); }

// Whether the strides, in rising order, leave no gap. The sizes come first, and then the strides.
Formula is_packed(const Sizes& layout) {
  const size_t rank = layout.size() / 2;
  Formula all = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Formula& stride = layout[rank + axis];
    Formula inside = 1;
    for (size_t other = 0; other < rank; ++other) {
      const Formula is_inner = Formula::apply(other < axis ? "<=" : "<", {layout[rank + other], stride});
      if (other != axis && is_inner != 0) inside = inside * Formula::apply("pow", {layout[other], is_inner});
    }
    all = all * Formula::apply(
                    "or", {Formula::apply("==", {layout[axis], 1}), Formula::apply("==", {stride, inside})});
  }
  return all;
}

Formula apply_sympy(std::string_view name, std::vector<Formula> arguments) {
  if (std::ranges::count(kWrappers, name) > 0) return arguments[0];
  if (name == "IsNonOverlappingAndDenseIndicator") return is_packed(arguments);
  if (name == "Not") return Formula::apply("==", {arguments[0], 0});
  if (name == "CeilDiv") return Formula::apply("ceil", {Formula::apply("/", std::move(arguments))});
  for (const auto& [theirs, ours] : kSpellings) {
    if (name == theirs) name = ours;
  }
  if (arguments.size() == 1) return Formula::apply(name, std::move(arguments));
  if (const double power = arguments[1].constant().value_or(0); name == "pow" && (power == 2 || power == 3)) {
    arguments.assign(static_cast<size_t>(power), Formula(arguments[0]));
    name = "Mul";
  }
  Formula result = arguments[0];
  for (const Formula& next : std::span(arguments).subspan(1))
    result = name == "Add"   ? result + next
             : name == "Mul" ? result * next
                             : Formula::apply(name, {result, next});
  return result;
}

}  // namespace

Formula Symbols::read(const Json& symbolic) const {
  if (symbolic["as_bool"].is_bool()) return symbolic["as_bool"].as_bool("a flag");
  for (const char* tag : {"as_int", "as_float"}) {
    if (symbolic[tag].is_number()) return symbolic[tag].as_number(tag);
  }
  const auto meaning = [&](std::string_view name, std::vector<Formula> arguments) -> Formula {
    if (!arguments.empty()) return apply_sympy(name, std::move(arguments));
    if (name == "true" || name == "false") return name == "true";
    if (const auto other = renamed_.find(name); other != renamed_.end()) name = other->second;
    const auto defined = meanings_.find(name);
    return defined != meanings_.end() ? defined->second : Formula::symbol(std::string(name));
  };
  return Formula::parse(symbolic["as_expr"]["expr_str"].as_string("a size's expression"), meaning);
}

Sizes Symbols::read(const Argument& tensor, const char* list) const {
  constexpr size_t kMostDimensions = 16;
  if (tensor.kind != Argument::kTensor) refuse("expected a tensor");
  Sizes sizes;
  for (const Json& size : (*tensor.description)[list].as_array(list)) sizes.push_back(read(size));
  if (sizes.size() > kMostDimensions) refuse("{} has over {} dimensions", tensor.text, kMostDimensions);
  return sizes;
}

Shape Symbols::typical(const Argument& tensor, const char* list) const {
  const Sizes sizes = read(tensor, list);
  SymbolValues values = example;
  for (const Formula& size : sizes) {
    for (const std::string& name : size.symbols()) values.try_emplace(name, 2);
  }
  return evaluate(sizes, values);
}

std::optional<std::string> Symbols::first_unknown(const Formula& formula) const {
  for (const std::string& name : formula.symbols()) {
    if (!example.contains(name)) return name;
  }
  return std::nullopt;
}

void Symbols::define(const std::string& name, Formula meaning) {
  meanings_[name] = std::move(meaning);
  introduced_.push_back(name);
}

void Symbols::declare(const std::string& name, double value) {
  example[name] = value;
  introduced_.push_back(name);
}

void Symbols::forget_since(size_t mark) {
  for (; introduced_.size() > mark; introduced_.pop_back()) {
    const std::string name = archived_name(introduced_.back());
    renamed_[name] = str("{}.{}", name, ++renames_);
  }
}

SymbolRange range_of(const Json& program, const std::string& symbol) {
  const auto bound = [&](const char* key) {
    const Json& value = program["range_constraints"][archived_name(symbol)][key];
    return value.is_int() ? std::optional(value.as_int(key)) : std::nullopt;
  };
  return {symbol, bound("min_val"), bound("max_val")};
}

Formula read_code(std::string_view code) {
  return Formula::parse(code, [](std::string_view name, std::vector<Formula> arguments) -> Formula {
    if (name == "True" || name == "False") return name == "True";
    return arguments.empty() ? Formula::symbol(std::string(name)) : apply_sympy(name, std::move(arguments));
  });
}

}  // namespace ingot::pt2
