#include "text/jinja/print.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/budget.h"
#include "text/unicode.h"

namespace ingot::jinja {
namespace {

// The shortest digits that read back, with an exponent only outside [1e-4, 1e16).
std::string float_text(double number) {
  if (std::isnan(number)) return "nan";
  if (std::isinf(number)) return number < 0 ? "-inf" : "inf";
  std::array<char, 40> digits{};
  const bool fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(digits.data(), std::to_chars(digits.data(), &digits.back(), number, format).ptr);
  return fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

void append_string_repr(std::string& out, std::string_view text) {
  const char quote = text.find('\'') != text.npos && text.find('"') == text.npos ? '"' : '\'';
  std::string quoted(1, quote);
  for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
    const char32_t c = unicode::code_point_at(text, at);
    const auto number = static_cast<uint32_t>(c);
    if (const size_t known = std::u32string_view(U"\\\n\r\t").find(c); known != std::u32string_view::npos) {
      quoted += {'\\', "\\nrt"[known]};
    } else if (text[at] == quote) {
      quoted += {'\\', quote};
    } else if (unicode::is_printable(c)) {
      append_utf8(quoted, c);
    } else if (c < 0x100) {
      quoted += str("\\x{:02x}", number);
    } else {
      quoted += c < 0x10000 ? str("\\u{:04x}", number) : str("\\U{:08x}", number);
    }
  }
  append(out, quoted + quote);
}

void append_repr(std::string& out, const Value& value);

void append_list_repr(std::string& out, const Value& list) {
  constexpr std::array kOpenings = {"[", "(", "dict_keys([", "dict_values([", "dict_items(["};
  constexpr std::array kClosings = {"]", ")", "])", "])", "])"};
  const auto kind = static_cast<size_t>(list.list_kind());
  const Value::List& items = list.as_list();
  append(out, kOpenings[kind]);
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out += ", ";
    append_repr(out, items[i]);
  }
  if (list.list_kind() == ListKind::kTuple && items.size() == 1) out += ',';
  out += kClosings[kind];
}

void append_repr(std::string& out, const Value& value) {
  if (value.is_string()) {
    append_string_repr(out, value.as_string());
  } else if (value.is_list() && value.list_kind() != ListKind::kIterator) {
    append_list_repr(out, value);
  } else if (value.is_dict()) {
    append(out, "{");
    for (const auto& member : value.as_dict()) {
      if (&member != value.as_dict().data()) out += ", ";
      append_repr(out, member.first);
      out += ": ";
      append_repr(out, member.second);
    }
    out += '}';
  } else if (value.is_absent()) {
    append(out, value.is_none() ? "None" : "Undefined");
  } else if (value.is_bool()) {
    append(out, value.truthy() ? "True" : "False");
  } else if (value.is_number()) {
    append(out, value.is_float() ? float_text(value.as_float()) : std::to_string(value.as_int()));
  } else {
    value.mismatch("a value that can be printed");
  }
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}
  std::string take() { return std::move(out_); }

  void write(const Value& value, int level) {
    if (value.is_string()) {
      write_string(value.as_string());
    } else if (value.is_list() && value.list_kind() <= ListKind::kTuple) {
      write_items(value.as_list(), "[]", level, [&](const Value& item) { write(item, level + 1); });
    } else if (value.is_dict()) {
      Value::Dict members = value.as_dict();
      if (style_.sort_keys) std::ranges::stable_sort(members, &Value::less, &Value::Dict::value_type::first);
      write_items(members, "{}", level, [&](const auto& member) {
        write_string(member.first.is_string() ? member.first.as_string() : scalar(member.first));
        append(out_, style_.key_separator);
        write(member.second, level + 1);
      });
    } else {
      append(out_, scalar(value));
    }
  }

 private:
  static std::string scalar(const Value& value) {
    if (value.is_none()) return "null";
    if (value.is_bool()) return value.truthy() ? "true" : "false";
    if (!value.is_number()) value.mismatch("a value that JSON can hold");
    if (std::isnan(value.as_float())) return "NaN";
    if (std::isinf(value.as_float())) return value.as_float() < 0 ? "-Infinity" : "Infinity";
    return to_repr(value);
  }

  void write_string(std::string_view text) {
    std::string quoted = "\"";
    const auto escape = [&](uint32_t unit) { quoted += str("\\u{:04x}", unit); };
    for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
      const char32_t c = unicode::code_point_at(text, at);
      if (const size_t known = std::u32string_view(U"\"\\\b\f\n\r\t").find(c);
          known != std::u32string_view::npos) {
        quoted += {'\\', "\"\\bfnrt"[known]};
      } else if (c >= 0x20 && (c < 0x7f || !style_.ensure_ascii)) {
        append_utf8(quoted, c);
      } else if (c < 0x10000) {
        escape(c);
      } else {
        escape(0xd800 + ((c - 0x10000) >> 10));
        escape(0xdc00 + (c & 0x3ff));
      }
    }
    append(out_, quoted + '"');
  }

  void break_line(int level) {
    if (!style_.indent) return;
    out_ += '\n';
    for (int i = 0; i < level; ++i) append(out_, *style_.indent);
  }

  void write_items(const auto& items, std::string_view brackets, int level, const auto& write_item) {
    append(out_, brackets.substr(0, 1));
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) append(out_, style_.item_separator);
      break_line(level + 1);
      write_item(items[i]);
    }
    if (!items.empty()) break_line(level);
    out_ += brackets[1];
  }

  const JsonStyle& style_;
  std::string out_;
};

std::string convert_percent(std::string_view conversion, const Value& value) {
  if (conversion == "s") return to_text(value);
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

void append(std::string& out, std::string_view text) {
  check_string_size(out.size() + text.size());
  spend_bytes(text.size());
  out += text;
}

std::string to_text(const Value& value) {
  if (value.is_undefined()) return {};
  if (!value.is_string()) return to_repr(value);
  spend_bytes(value.as_string().size());
  return value.as_string();
}

std::string to_repr(const Value& value) {
  std::string out;
  append_repr(out, value);
  return out;
}

std::string to_escaped(const Value& value) {
  if (value.is_markup()) return value.as_string();
  constexpr std::array kEntities = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  std::string escaped;
  for (const char& c : to_text(value)) {
    const size_t known = std::string_view("&<>'\"").find(c);
    append(escaped, known == std::string_view::npos ? std::string_view(&c, 1) : kEntities[known]);
  }
  return escaped;
}

std::string to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return writer.take();
}

std::string format_percent(std::string_view pattern, const Value::List& values) {
  std::string out;
  size_t used = 0;
  for (size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%')) {
    append(out, pattern.substr(0, at));
    pattern.remove_prefix(at + 1);
    const size_t letter = std::min(pattern.find_first_not_of(".0123456789"), pattern.size());
    const std::string_view conversion = pattern.substr(0, unicode::next(pattern, letter));
    if (conversion != "%" && used == values.size()) refuse("too few arguments for the format string");
    append(out, conversion == "%" ? "%" : convert_percent(conversion, values[used++]));
    pattern.remove_prefix(conversion.size());
  }
  if (used < values.size()) refuse("too many arguments for the format string");
  append(out, pattern);
  return out;
}

std::string format_braces(std::string_view pattern, const Arguments& arguments) {
  std::string out;
  size_t automatic = 0;
  for (size_t at = pattern.find_first_of("{}"); at != std::string_view::npos;
       at = pattern.find_first_of("{}")) {
    append(out, pattern.substr(0, at));
    pattern.remove_prefix(at);
    size_t last = 1;
    if (pattern.starts_with("{{") || pattern.starts_with("}}")) {
      out += pattern[0];
    } else {
      last = pattern.find('}');
      if (last == 0 || last == std::string_view::npos) refuse("a format string has an unmatched brace");
      append(out, to_text(format_field(pattern.substr(1, last - 1), automatic, arguments)));
    }
    pattern.remove_prefix(last + 1);
  }
  append(out, pattern);
  return out;
}

}  // namespace ingot::jinja
