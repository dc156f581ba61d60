#include "text/jinja/format.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/print.h"
#include "text/unicode.h"

namespace ingot::jinja {
namespace {

// Any conversion but %s.
std::string convert_percent(std::string_view conversion, const Value& value) {
  if (conversion == "r") return to_repr(value);
  if (conversion == "d" || conversion == "i") {
    return value.is_float() ? str("{:.0f}", std::trunc(value.as_float()) + 0.0)
                            : std::to_string(value.as_int());
  }
  if (conversion == "f") return str("{:f}", value.as_float());
  if (conversion.size() == 3 && conversion[0] == '.' && conversion[2] == 'f') {
    return str("{:.{}f}", value.as_float(), parse_integer(conversion.substr(1, 1)).value_or(0));
  }
  refuse("the format '%{:.20}' is not supported", conversion);
}

const Value& format_field(std::string_view field, size_t& automatic, const Arguments& arguments) {
  if (field.find_first_of(":!.[") != std::string_view::npos)
    refuse("the format '{{{:.20}}}' is not supported", field);
  const std::optional<int64_t> index = field.empty() ? automatic++ : parse_integer(field);
  if (index && *index >= 0 && *index < std::ssize(arguments.positional)) return arguments.positional[*index];
  for (const auto& [name, value] : arguments.keywords) {
    if (name == field) return value;
  }
  refuse("no argument was given for the field '{{{:.20}}}'", field);
}

}  // namespace

MarkedText format_percent(const MarkedText& source, const Value::List& values) {
  std::string_view pattern = source.bytes();
  MarkedText out;
  size_t used = 0;
  for (size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%')) {
    append(out, source, pattern.substr(0, at));
    pattern.remove_prefix(at + 1);
    const size_t letter = std::min(pattern.find_first_not_of(".0123456789"), pattern.size());
    const std::string_view conversion = pattern.substr(0, unicode::next(pattern, letter));
    if (conversion != "%" && used == values.size()) refuse("too few arguments for the format string");
    if (conversion == "%") {
      append(out, source, conversion);
    } else if (const Value& value = values[used++]; conversion == "s") {
      append(out, to_text(value));
    } else {
      append(out, MarkedText(convert_percent(conversion, value), value.is_number()));
    }
    pattern.remove_prefix(conversion.size());
  }
  if (used < values.size()) refuse("too many arguments for the format string");
  append(out, source, pattern);
  return out;
}

MarkedText format_braces(const MarkedText& source, const Arguments& arguments) {
  std::string_view pattern = source.bytes();
  MarkedText out;
  size_t automatic = 0;
  for (size_t at = pattern.find_first_of("{}"); at != std::string_view::npos;
       at = pattern.find_first_of("{}")) {
    append(out, source, pattern.substr(0, at));
    pattern.remove_prefix(at);
    size_t last = 1;
    if (pattern.starts_with("{{") || pattern.starts_with("}}")) {
      append(out, source, pattern.substr(0, 1));
    } else {
      last = pattern.find('}');
      if (last == 0 || last == std::string_view::npos) refuse("a format string has an unmatched brace");
      append(out, to_text(format_field(pattern.substr(1, last - 1), automatic, arguments)));
    }
    pattern.remove_prefix(last + 1);
  }
  append(out, source, pattern);
  return out;
}

}  // namespace ingot::jinja
