// A small JSON value. The parser behind it stays in json.cpp, so including this header is cheap.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/file.h"

namespace ingot {

class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;  // in the order written

  Json() = default;
  Json(bool value) : value_(value) {}
  Json(std::integral auto value) : value_(static_cast<int64_t>(value)) {}
  Json(double value) : value_(value) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(Array value) : value_(std::move(value)) {}
  Json(Object value) : value_(std::move(value)) {}

  template <typename Range>
  static Json list(const Range& items) {
    return Array(items.begin(), items.end());
  }

  // `origin` names the text in error messages.
  static Json parse(std::string_view text, std::string_view origin);
  static Json read(const Path& path);

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_int() const { return std::holds_alternative<int64_t>(value_); }
  bool is_number() const { return is_int() || std::holds_alternative<double>(value_); }
  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }

  // Each refuses a value of another type; `what` names the value in that message.
  bool as_bool(std::string_view what) const;
  int64_t as_int(std::string_view what) const;
  double as_number(std::string_view what) const;
  const std::string& as_string(std::string_view what) const;
  const Array& as_array(std::string_view what) const;
  const Object& as_object(std::string_view what) const;

  // The member, or null if it is absent or this is no object. A linear search: iterate over large objects.
  const Json& operator[](std::string_view key) const;
  // Adds or replaces a member. A null value becomes an object.
  void set(std::string_view key, Json value);

  // One line, or several with `indent` spaces a level.
  std::string dump(int indent = 0) const;

  bool operator==(const Json& other) const;

 private:
  friend class JsonBuilder;

  template <typename T>
  const T& get(std::string_view what, std::string_view expected) const;
  void dump_to(std::string& out, int indent, int depth) const;

  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object> value_;
};

}  // namespace ingot
