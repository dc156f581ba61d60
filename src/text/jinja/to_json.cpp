#include "text/jinja/to_json.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/budget.h"
#include "text/jinja/print.h"
#include "text/unicode.h"

namespace ingot::jinja {
namespace {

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
    spend_bytes(8 * text.size());
    out_ += '"';
    const auto escape = [&](uint32_t unit) { append(out_, str("\\u{:04x}", unit)); };
    for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
      const char32_t c = unicode::code_point_at(text, at);
      if (const size_t known = std::u32string_view(U"\"\\\b\f\n\r\t").find(c);
          known != std::u32string_view::npos) {
        out_ += {'\\', "\"\\bfnrt"[known]};
      } else if (c >= 0x20 && (c < 0x7f || !style_.ensure_ascii)) {
        append_utf8(out_, c);
      } else if (c < 0x10000) {
        escape(c);
      } else {
        escape(0xd800 + ((c - 0x10000) >> 10));
        escape(0xdc00 + (c & 0x3ff));
      }
    }
    append(out_, "\"");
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

}  // namespace

std::string to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return writer.take();
}

}  // namespace ingot::jinja
