#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/format.h"
#include "text/jinja/methods.h"
#include "text/jinja/print.h"
#include "text/unicode.h"

namespace ingot::jinja {
namespace {

[[noreturn]] void overflow() { refuse("an integer does not fit in 64 bits"); }

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

int64_t integer_arithmetic(std::string_view symbol, int64_t a, int64_t b) {
  int64_t result = 1;
  if (symbol == "+" || symbol == "-") {
    if (symbol == "+" ? __builtin_add_overflow(a, b, &result) : __builtin_sub_overflow(a, b, &result))
      overflow();
    return result;
  }
  if (symbol == "*") return multiply(a, b);
  if (symbol == "**") {
    for (; b > 0; b /= 2) {
      if (b % 2 == 1) result = multiply(result, a);
      if (b > 1) a = multiply(a, a);
    }
    return result;
  }
  if (b == -1) return symbol == "%" ? 0 : multiply(a, b);
  // Python rounds down where C++ rounds towards zero.
  const int64_t rounds = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
  return symbol == "%" ? (a % b) + (rounds * b) : (a / b) - rounds;
}

double float_arithmetic(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") return a / b;
  if (symbol == "**") return std::pow(a, b);
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return symbol == "%" ? remainder : std::round((a - remainder) / b);
}

Value arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  const double a = left.as_float();
  const double b = right.as_float();
  if (b == 0 && (symbol[0] == '/' || symbol == "%")) refuse("division by zero");
  if (left.is_float() || right.is_float() || symbol == "/" || (symbol == "**" && b < 0)) {
    return float_arithmetic(symbol, a, b);
  }
  return integer_arithmetic(symbol, left.as_int(), right.as_int());
}

MarkedText joined(MarkedText left, const MarkedText& right) {
  append(left, right);
  return left;
}

Value concatenate(const Value& left, const Value& right) {
  if (left.is_list()) {
    Value::List items = left.as_list();
    items.insert(items.end(), right.as_list().begin(), right.as_list().end());
    return {std::move(items), left.list_kind()};
  }
  if (!right.is_string()) right.mismatch("a string");
  if (left.is_markup() || right.is_markup())
    return Value::markup(joined(to_escaped(left), to_escaped(right)));
  return joined(left.as_text(), right.as_text());
}

Value repeat(const Value& sequence, int64_t count) {
  if (sequence.length() == 0) return sequence;
  MarkedText text;
  Value::List items;
  Reservation reservation;
  for (; count > 0; --count) {
    if (sequence.is_string()) {
      append(text, sequence.as_text());
    } else {
      reservation.grow(2 * sizeof(Value) * sequence.length());
      items.insert(items.end(), sequence.as_list().begin(), sequence.as_list().end());
    }
  }
  return sequence.is_string() ? Value(std::move(text)) : Value(std::move(items), sequence.list_kind());
}

bool contains(const Value& container, const Value& item) {
  if (container.is_dict()) return container.find(item) != nullptr;
  if (container.is_string())
    return find_text(container.as_string(), item.as_string()) != std::string_view::npos;
  const Value items = container.iterate();
  return std::ranges::find(items.as_list(), item) != items.as_list().end();
}

// Where each character starts, then the end.
std::vector<uint32_t> character_offsets(std::string_view text) {
  spend_bytes(4 * text.size());
  std::vector<uint32_t> offsets;
  for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) offsets.push_back(at);
  offsets.push_back(text.size());
  return offsets;
}

// Calls `visit` with each index that a slice of `size` items selects.
void for_each_index(int64_t size, const Value& start, const Value& stop, const Value& step,
                    const auto& visit) {
  const int64_t stride = step.is_none() ? 1 : std::clamp(step.as_int(), -size - 1, size + 1);
  if (stride == 0) refuse("a slice's step cannot be zero");
  const int64_t low = stride > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto bound = [&](const Value& given, int64_t fallback) {
    if (given.is_none()) return fallback;
    return std::clamp(given.as_int() < 0 ? given.as_int() + size : given.as_int(), low, high);
  };
  const int64_t end = bound(stop, stride > 0 ? high : low);
  for (int64_t i = bound(start, stride > 0 ? low : high); stride > 0 ? i < end : i > end; i += stride)
    visit(i);
}

bool is_repeatable(const Value& value) { return value.is_string() || value.is_list(); }

}  // namespace

Value apply_binary(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "~") return joined(to_text(left), to_text(right));
  if (symbol == "+" && is_repeatable(left)) return concatenate(left, right);
  if (symbol == "*" && is_repeatable(left)) return repeat(left, right.as_int());
  if (symbol == "*" && is_repeatable(right)) return repeat(right, left.as_int());
  if (symbol == "%" && left.is_string()) {
    const bool several = right.is_list() && right.list_kind() == ListKind::kTuple;
    return format_percent(left.as_text(), several ? right.as_list() : Value::List(1, right));
  }
  return arithmetic(symbol, left, right);
}

bool compare(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==") return left == right;
  if (symbol == "!=") return left != right;
  if (symbol == "in") return contains(right, left);
  if (symbol == "not in") return !contains(right, left);
  const bool strictly = symbol[0] == '<' ? left.less(right) : right.less(left);
  return strictly || (symbol.ends_with('=') && left == right);
}

Value get_attribute(const Value& value, std::string_view name) {
  if (value.is_undefined()) value.mismatch(str("a value with '{}'", name));
  if (const Object* object = value.object()) return object->attribute(name);
  if (std::optional<Value> method = bind_method(value, name)) return *method;
  const Value* member = value.is_dict() ? value.find(name) : nullptr;
  return member != nullptr ? *member : Value::undefined(name);
}

Value get_item(const Value& value, const Value& key) {
  if (value.is_undefined()) value.mismatch("a list or a dict");
  if (const Value* member = value.is_dict() ? value.find(key) : nullptr) return *member;
  if (key.is_string()) return get_attribute(value, key.as_string()).or_else({});
  if (!is_repeatable(value) || !key.is_integral()) return {};
  const auto size = static_cast<int64_t>(value.length());
  const int64_t index = key.as_int() < 0 ? key.as_int() + size : key.as_int();
  if (index < 0 || index >= size) return {};
  return value.is_list() ? value.as_list()[index] : get_slice(value, index, index + 1, nullptr);
}

Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (value.is_string()) {
    const MarkedText& text = value.as_text();
    const std::vector<uint32_t> offsets = character_offsets(text.bytes());
    MarkedText part;
    for_each_index(std::ssize(offsets) - 1, start, stop, step,
                   [&](int64_t i) { part.append(text, Span{offsets[i], offsets[i + 1]}.of(text.bytes())); });
    return part;
  }
  const Value::List& items = value.as_list();
  Value::List part;
  for_each_index(std::ssize(items), start, stop, step, [&](int64_t i) { part.push_back(items[i]); });
  return {std::move(part), value.list_kind()};
}

}  // namespace ingot::jinja
