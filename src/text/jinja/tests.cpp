// What may follow `is`.
#include <algorithm>

#include "base/error.h"
#include "text/jinja/filters.h"
#include "text/jinja/methods.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace ingot::jinja {
namespace {

struct Test {
  std::string_view name;
  bool (*holds)(const Value& value);
};

bool is_iterable(const Value& v) { return v.is_undefined() || v.is_string() || v.is_list() || v.is_dict(); }
bool is_sequence(const Value& v) { return v.is_list() ? v.list_kind() <= ListKind::kTuple : is_iterable(v); }

constexpr auto kTests = std::to_array<Test>({
    {"boolean", [](const Value& v) { return v.is_bool(); }},
    {"callable",
     [](const Value& v) { return v.is_undefined() || (v.object() != nullptr && v.object()->is_callable()); }},
    {"defined", [](const Value& v) { return !v.is_undefined(); }},
    {"escaped", [](const Value& v) { return v.is_markup(); }},
    {"even", [](const Value& v) { return apply_binary("%", v, 2) == 0; }},
    {"false", [](const Value& v) { return v.is_bool() && !v.truthy(); }},
    {"float", [](const Value& v) { return v.is_float(); }},
    {"integer", [](const Value& v) { return v.is_integral() && !v.is_bool(); }},
    {"iterable", is_iterable},
    {"lower", [](const Value& v) { return call_method(to_text(v), "islower").truthy(); }},
    {"mapping", [](const Value& v) { return v.is_dict(); }},
    {"none", [](const Value& v) { return v.is_none(); }},
    {"number", [](const Value& v) { return v.is_number(); }},
    {"odd", [](const Value& v) { return apply_binary("%", v, 2) == 1; }},
    {"sequence", is_sequence},
    {"string", [](const Value& v) { return v.is_string(); }},
    {"true", [](const Value& v) { return v.is_bool() && v.truthy(); }},
    {"undefined", [](const Value& v) { return v.is_undefined(); }},
    {"upper", [](const Value& v) { return call_method(to_text(v), "isupper").truthy(); }},
});

// Each may also be named by its symbol.
constexpr auto kComparisons =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"eq", "=="},
                                                                  {"equalto", "=="},
                                                                  {"ne", "!="},
                                                                  {"lt", "<"},
                                                                  {"lessthan", "<"},
                                                                  {"le", "<="},
                                                                  {"gt", ">"},
                                                                  {"greaterthan", ">"},
                                                                  {"ge", ">="},
                                                                  {"in", "in"}});

}  // namespace

bool apply_test(std::string_view name, const Value& value, const Arguments& arguments) {
  if (const auto test = std::ranges::find(kTests, name, &Test::name); test != kTests.end()) {
    arguments.bind();
    return test->holds(value);
  }
  const Value other = arguments.bind("other")[0];
  for (const auto& [word, symbol] : kComparisons) {
    if (name == word || name == symbol) return compare(symbol, value, other);
  }
  if (name == "divisibleby") return apply_binary("%", value, other) == 0;
  if (name == "sameas") return value.type_name() == other.type_name() && value == other;
  refuse("the test '{:.40}' is not supported", name);
}

}  // namespace ingot::jinja
