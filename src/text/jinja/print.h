// Values as text, character for character as Python writes them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace ingot::jinja {

// Appends within the limits of the budget.
void append(std::string& out, std::string_view text);

std::string to_text(const Value& value);  // str()
std::string to_repr(const Value& value);
// HTML escapes, unless the value is markup already.
std::string to_escaped(const Value& value);

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<std::string> indent;
  std::string item_separator = ", ";
  std::string key_separator = ": ";
};
std::string to_json(const Value& value, const JsonStyle& style);

// `pattern % values`, with %s, %r, %d and %.Nf.
std::string format_percent(std::string_view pattern, const Value::List& values);
// str.format, with {}, {0} and {name}.
std::string format_braces(std::string_view pattern, const Arguments& arguments);

}  // namespace ingot::jinja
