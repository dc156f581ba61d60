#include "base/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/strings.h"

namespace ingot {

// Builds a Json from the parser's events.
class JsonBuilder {
 public:
  // Destruction and dump() recurse, so nesting is bounded. Real files stay under ten levels.
  static constexpr size_t kMaxDepth = 200;
  // A value takes twenty times the memory of its shortest text. The largest tokenizers have two million.
  static constexpr size_t kMaxValues = 10'000'000;

  explicit JsonBuilder(std::string_view origin) : origin_(origin) {}
  Json take() { return std::move(root_); }

  bool null() { return add({}) != nullptr; }
  bool boolean(bool value) { return add(value) != nullptr; }
  bool number_integer(int64_t value) { return add(value) != nullptr; }
  bool number_unsigned(uint64_t value) {
    return add(value > INT64_MAX ? Json(static_cast<double>(value)) : Json(value)) != nullptr;
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value) != nullptr; }
  bool string(std::string& value) { return add(std::move(value)) != nullptr; }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_object(size_t /*size*/) { return open(Json::Object{}); }
  bool start_array(size_t /*size*/) { return open(Json::Array{}); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);
    refuse("{}: not valid JSON ({}). Mend the text, or fetch it again", origin_,
           reason.substr(0, reason.find("; last read")));
  }

 private:
  Json* add(Json value) {
    if (++values_ > kMaxValues)
      refuse("{}: JSON of over {} values is too large. Check that it is the right file", origin_, kMaxValues);
    if (open_.empty()) return &(root_ = std::move(value));
    auto& parent = open_.back()->value_;
    if (auto* array = std::get_if<Json::Array>(&parent)) return &array->emplace_back(std::move(value));
    return &std::get<Json::Object>(parent).emplace_back(std::move(key_), std::move(value)).second;
  }
  bool open(Json container) {
    if (open_.size() >= kMaxDepth)
      refuse("{}: JSON nested over {} levels deep. Flatten it", origin_, kMaxDepth);
    open_.push_back(add(std::move(container)));
    return true;
  }

  std::string_view origin_;
  Json root_;
  std::vector<Json*> open_;
  std::string key_;
  size_t values_ = 0;
};

namespace {

void append_escaped(std::string& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  for (const char c : text) {
    if (const size_t at = kEscaped.find(c); at != std::string_view::npos) {
      out += {'\\', kLetters[at]};
    } else if (static_cast<unsigned char>(c) < 0x20) {
      out += str("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
}

// JSON is UTF-8, which a file's name need not be.
void dump_string(std::string& out, std::string_view text) {
  out += '"';
  for (size_t bad = 0; (bad = find_invalid_utf8(text)) != std::string_view::npos;
       text.remove_prefix(bad + 1)) {
    append_escaped(out, text.substr(0, bad));
    append_utf8(out, U'\ufffd');
  }
  append_escaped(out, text);
  out += '"';
}

}  // namespace

Json Json::parse(std::string_view text, std::string_view origin) {
  JsonBuilder builder(origin);
  nlohmann::json::sax_parse(text, &builder);
  return builder.take();
}

Json Json::read(const Path& path) { return parse(read_text_file(path), path.string()); }

template <typename T>
const T& Json::get(std::string_view what, std::string_view expected) const {
  if (const T* value = std::get_if<T>(&value_)) return *value;
  const std::string found = is_null()     ? "nothing"
                            : is_array()  ? "a list"
                            : is_object() ? "an object"
                                          : dump();
  refuse("{}: expected {}, found {:.60}", what, expected, found);
}

bool Json::as_bool(std::string_view what) const { return get<bool>(what, "true or false"); }

int64_t Json::as_int(std::string_view what) const {
  const double* real = std::get_if<double>(&value_);
  if (real != nullptr && std::abs(*real) < 1e15 && *real == std::floor(*real))
    return static_cast<int64_t>(*real);
  return get<int64_t>(what, "a whole number");
}

double Json::as_number(std::string_view what) const {
  return is_int() ? static_cast<double>(as_int(what)) : get<double>(what, "a number");
}

const std::string& Json::as_string(std::string_view what) const { return get<std::string>(what, "a string"); }
const Json::Array& Json::as_array(std::string_view what) const { return get<Array>(what, "a list"); }
const Json::Object& Json::as_object(std::string_view what) const { return get<Object>(what, "an object"); }

const Json& Json::operator[](std::string_view key) const {
  static const Json kNull;
  const auto* object = std::get_if<Object>(&value_);
  if (object == nullptr) return kNull;
  // Of two members with one name the last counts, as in Python.
  const auto member = std::find_if(object->rbegin(), object->rend(), [&](auto& m) { return m.first == key; });
  return member == object->rend() ? kNull : member->second;
}

void Json::set(std::string_view key, Json value) {
  if (is_null()) value_ = Object{};
  auto& object = std::get<Object>(value_);
  const auto member = std::find_if(object.rbegin(), object.rend(), [&](auto& m) { return m.first == key; });
  if (member == object.rend()) {
    object.emplace_back(key, std::move(value));
  } else {
    member->second = std::move(value);
  }
}

bool Json::operator==(const Json& other) const { return value_ == other.value_; }

std::string Json::dump(int indent) const {
  std::string out;
  dump_to(out, indent, 0);
  return out;
}

void Json::dump_to(std::string& out, int indent, int depth) const {
  const auto break_line = [&](int level) {
    if (indent > 0) out += '\n' + std::string(static_cast<size_t>(indent) * level, ' ');
  };
  const auto dump_items = [&](const auto& items, std::string_view brackets, auto dump_item) {
    out += brackets[0];
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out += indent > 0 ? "," : ", ";
      break_line(depth + 1);
      dump_item(items[i]);
    }
    if (!items.empty()) break_line(depth);
    out += brackets[1];
  };
  if (const auto* array = std::get_if<Array>(&value_)) {
    dump_items(*array, "[]", [&](const Json& item) { item.dump_to(out, indent, depth + 1); });
  } else if (const auto* object = std::get_if<Object>(&value_)) {
    dump_items(*object, "{}", [&](const auto& member) {
      dump_string(out, member.first);
      out += ": ";
      member.second.dump_to(out, indent, depth + 1);
    });
  } else if (const auto* text = std::get_if<std::string>(&value_)) {
    dump_string(out, *text);
  } else if (const auto* real = std::get_if<double>(&value_); real != nullptr && std::isfinite(*real)) {
    const std::string digits = str("{}", *real);
    out += digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  } else if (const auto* integer = std::get_if<int64_t>(&value_)) {
    out += std::to_string(*integer);
  } else if (const auto* flag = std::get_if<bool>(&value_)) {
    out += *flag ? "true" : "false";
  } else {
    out += "null";
  }
}

}  // namespace ingot
