// Filters on strings and numbers.
#include "text/jinja/filters.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/budget.h"
#include "text/jinja/format.h"
#include "text/jinja/methods.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/to_json.h"
#include "text/unicode.h"

namespace ingot::jinja {
namespace {

// Filters that are a method of the value's text.
constexpr auto kMethodFilters = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"capitalize", "capitalize"}, {"lower", "lower"}, {"trim", "strip"}, {"upper", "upper"}});

// A string, or that many spaces.
std::string indentation(const Value& width) {
  return width.is_string() ? width.as_string() : apply_binary("*", " ", width).as_string();
}

Value default_filter(const Value& value, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind("default_value", "boolean");
  return value.is_undefined() || (if_false.truthy() && !value.truthy()) ? fallback.or_else("") : value;
}

Value tojson(const Value& value, const Arguments& arguments) {
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ensure_ascii = ensure_ascii.truthy(), .sort_keys = sort_keys.truthy()};
  if (!indent.is_absent()) {
    style.indent = indentation(indent);
    style.item_separator = ",";
  }
  if (!separators.is_absent()) {
    style.item_separator = get_item(separators, 0).as_string();
    style.key_separator = get_item(separators, 1).as_string();
  }
  return derived_from(value, to_json(value, style));
}

Value indent(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind("width", "first", "blank");
  const MarkedText margin(indentation(width.or_else(4)));
  const Value lines = call_method(apply_binary("~", value.as_text(), "\n"), "splitlines");
  MarkedText out;
  for (const Value& line : lines.as_list()) {
    const bool is_first = &line == lines.as_list().data();
    if (!is_first) out.append("\n", true);
    if (is_first ? first.truthy() : line.truthy() || blank.truthy()) append(out, margin);
    append(out, line.as_text());
  }
  return out;
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const auto [old, replacement, count] = arguments.bind("old", "new", "count");
  return call_method(to_text(value), "replace", {{to_text(old), to_text(replacement), count}});
}

// Unlike str.title, this starts words only after white space, hyphens and opening brackets.
Value title_filter(const Value& value, const Arguments& /*arguments*/) {
  const std::string text = to_text(value).bytes();
  std::string out;
  bool starts_word = true;
  for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
    const std::string character = text.substr(at, unicode::next(text, at) - at);
    append(out, starts_word ? unicode::to_upper(character) : unicode::to_lower(character));
    starts_word = is_python_space(unicode::code_point_at(text, at)) || character.find_first_of("-({[<") == 0;
  }
  return derived_from(value, std::move(out));
}

// Undefined if the value is no number and spells none.
Value to_number(const Value& value) {
  if (value.is_undefined()) value.mismatch("a number");
  if (!value.is_string()) return value.is_number() ? value : Value();
  spend_bytes(value.as_string().size());
  std::string_view text = trim(value.as_string());
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const auto integer = parse_integer(text)) return *integer;
  const auto real = parse_float(text);
  return real ? Value(*real) : Value();
}

Value int_filter(const Value& value, const Arguments& arguments) {
  const Value number = to_number(value);
  if (number.is_undefined()) return arguments.bind("default")[0].or_else(0);
  arguments.bind("default");
  if (number.is_integral()) return number.as_int();
  if (!(std::abs(number.as_float()) < 0x1p63)) refuse("{} does not fit in an integer", number.as_float());
  return static_cast<int64_t>(number.as_float());
}

Value float_filter(const Value& value, const Arguments& arguments) {
  const Value number = to_number(value);
  return number.is_undefined() ? arguments.bind("default")[0].or_else(0.0) : number.as_float();
}

Value round_filter(const Value& value, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind("precision", "method");
  const int64_t digits = precision.or_else(0).as_int();
  if (digits < 0 || digits > 100) refuse("rounding to {} digits is not supported", digits);
  const double scale = std::pow(10.0, digits);
  if (method == "ceil") return std::ceil(value.as_float() * scale) / scale;
  if (method == "floor") return std::floor(value.as_float() * scale) / scale;
  if (method.or_else("common") != "common") refuse("the rounding method must be common, ceil or floor");
  if (value.is_integral()) return value.as_int();
  // Rounding in decimal gets halfway cases right.
  spend_steps(digits);
  return parse_float(str("{:.{}f}", value.as_float(), digits)).value_or(value.as_float());
}

Value abs_filter(const Value& value, const Arguments& /*arguments*/) {
  return apply_binary("*", value, value.as_float() < 0 ? -1 : 1);
}

Value escape(const Value& value, const Arguments& /*arguments*/) { return Value::markup(to_escaped(value)); }
Value safe(const Value& value, const Arguments& /*arguments*/) { return Value::markup(to_text(value)); }
Value string(const Value& value, const Arguments& /*arguments*/) {
  return value.is_string() ? value : Value(to_text(value));
}

Value format(const Value& value, const Arguments& arguments) {
  return format_percent(to_text(value), arguments.positional);
}

constexpr auto kFilters = std::to_array<Filter>({
    {"abs", abs_filter},
    {"d", default_filter},
    {"default", default_filter},
    {"e", escape},
    {"escape", escape},
    {"float", float_filter},
    {"format", format},
    {"indent", indent},
    {"int", int_filter},
    {"replace", replace_filter},
    {"round", round_filter},
    {"safe", safe},
    {"string", string},
    {"title", title_filter},
    {"tojson", tojson},
});

}  // namespace

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  const Descent descent;  // map applies other filters
  for (const std::span<const Filter> filters : {std::span<const Filter>(kFilters), sequence_filters()}) {
    const auto filter = std::ranges::find(filters, name, &Filter::name);
    if (filter != filters.end()) return filter->function(value, arguments);
  }
  for (const auto& [filter, method] : kMethodFilters) {
    if (name == filter) return call_method(to_text(value), method, arguments);
  }
  refuse("the filter '{:.40}' is not supported", name);
}

}  // namespace ingot::jinja
