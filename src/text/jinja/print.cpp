#include "text/jinja/print.h"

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
  spend_bytes(8 * text.size());
  out += quote;
  for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
    const char32_t c = unicode::code_point_at(text, at);
    const auto number = static_cast<uint32_t>(c);
    if (const size_t known = std::u32string_view(U"\\\n\r\t").find(c); known != std::u32string_view::npos) {
      out += {'\\', "\\nrt"[known]};
    } else if (text[at] == quote) {
      out += {'\\', quote};
    } else if (unicode::is_printable(c)) {
      append_utf8(out, c);
    } else if (c < 0x100) {
      append(out, str("\\x{:02x}", number));
    } else {
      append(out, c < 0x10000 ? str("\\u{:04x}", number) : str("\\U{:08x}", number));
    }
  }
  append(out, {&quote, 1});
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

}  // namespace

void append(std::string& out, std::string_view text) {
  check_string_size(out.size() + text.size());
  spend_bytes(text.size());
  out += text;
}

void append(MarkedText& out, const MarkedText& text) { append(out, text, text.bytes()); }

void append(MarkedText& out, const MarkedText& source, std::string_view part) {
  const size_t before = out.footprint();
  check_string_size(before + part.size());
  out.append(source, part);
  spend_bytes(out.footprint() - before);
}

Value derived_from(const Value& source, std::string bytes) {
  return MarkedText(std::move(bytes), source.is_string() && source.as_text().trusts_all());
}

MarkedText to_text(const Value& value) {
  if (value.is_undefined()) return {};
  // Templates number their tokens, as in <|audio_1|>.
  if (!value.is_string()) return MarkedText(to_repr(value), value.is_number());
  spend_bytes(value.as_text().footprint());
  return value.as_text();
}

std::string to_repr(const Value& value) {
  std::string out;
  append_repr(out, value);
  return out;
}

MarkedText to_escaped(const Value& value) {
  if (value.is_markup()) return value.as_text();
  constexpr std::array kEntities = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  const MarkedText text = to_text(value);
  MarkedText escaped;
  for (const char& c : text.bytes()) {
    const size_t known = std::string_view("&<>'\"").find(c);
    if (known == std::string_view::npos) {
      append(escaped, text, {&c, 1});
    } else {
      append(escaped, MarkedText(kEntities[known]));
    }
  }
  return escaped;
}

}  // namespace ingot::jinja
