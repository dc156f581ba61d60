// Python's values, as far as templates use them. All but namespaces are immutable, so copies share storage.
// A mistake in a template is an InputError, to which the interpreter adds the place.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/json.h"
#include "text/marked_text.h"

namespace ingot::jinja {

class Object;

// Python's kinds of sequence. They differ in how they print, and an iterator is true even when empty.
enum class ListKind : uint8_t { kList, kTuple, kKeys, kValues, kItems, kIterator };

class Value {
 public:
  using List = std::vector<Value>;
  using Dict = std::vector<std::pair<Value, Value>>;  // in order of insertion

  Value() = default;  // undefined
  Value(std::nullptr_t /*none*/) : data_(nullptr) {}
  Value(std::same_as<bool> auto flag) : data_(flag) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Value(T number) : data_(static_cast<int64_t>(number)) {}
  Value(double number) : data_(number) {}
  Value(MarkedText text);
  Value(std::string text) : Value(MarkedText(std::move(text))) {}
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(List items, ListKind kind = ListKind::kList);
  Value(Dict members);  // of two equal keys, the later value takes the earlier place
  Value(std::shared_ptr<Object> object) : data_(std::move(object)) {}

  // `name` is for the message if the value is used, and must outlive it.
  static Value undefined(std::string_view name);
  // A string marked by the `safe` filter.
  static Value markup(MarkedText text);
  static Value from_json(const Json& json);

  bool is_undefined() const { return std::holds_alternative<Undefined>(data_); }
  bool is_none() const { return std::holds_alternative<std::nullptr_t>(data_); }
  bool is_bool() const { return std::holds_alternative<bool>(data_); }
  bool is_integral() const { return is_bool() || std::holds_alternative<int64_t>(data_); }
  bool is_float() const { return std::holds_alternative<double>(data_); }
  bool is_number() const { return is_integral() || is_float(); }
  bool is_string() const { return std::holds_alternative<Shared<StringData>>(data_); }
  bool is_markup() const;
  bool is_list() const { return std::holds_alternative<Shared<ListData>>(data_); }
  bool is_dict() const { return std::holds_alternative<Shared<DictData>>(data_); }
  bool is_absent() const { return is_undefined() || is_none(); }

  // Each refuses a value of another type.
  int64_t as_int() const;
  double as_float() const;
  const MarkedText& as_text() const;
  const std::string& as_string() const { return as_text().bytes(); }
  const List& as_list() const;
  const Dict& as_dict() const;
  ListKind list_kind() const;
  // Null for a value of another type.
  Object* object() const;
  [[noreturn]] void mismatch(std::string_view expected) const;
  std::string_view type_name() const;

  bool truthy() const;
  size_t length() const;
  // What a loop would visit, as a list: items, keys or characters.
  Value iterate() const;
  // A dict's value for `key`, or null.
  const Value* find(const Value& key) const;
  Value or_else(const Value& fallback) const { return is_undefined() ? fallback : *this; }
  // How many containers deep the value goes.
  int depth() const;

  bool operator==(const Value& other) const;
  // Python's `<`, which refuses unlike types.
  bool less(const Value& other) const;

 private:
  struct Undefined {
    std::string_view name;
  };
  struct StringData;
  struct ListData;
  struct DictData;
  template <typename T>
  using Shared = std::shared_ptr<const T>;

  std::variant<Undefined, std::nullptr_t, bool, int64_t, double, Shared<StringData>, Shared<ListData>,
               Shared<DictData>, std::shared_ptr<Object>>
      data_;
};

struct Arguments {
  Value::List positional;
  std::vector<std::pair<std::string_view, Value>> keywords;

  // The arguments in the order of the parameter `names`, undefined where none was given.
  template <typename... Names>
  std::array<Value, sizeof...(Names)> bind(Names... names) const {
    std::array<Value, sizeof...(Names)> bound;
    bind_to(std::array<std::string_view, sizeof...(Names)>{names...}, bound);
    return bound;
  }
  void bind_to(std::span<const std::string_view> names, std::span<Value> bound) const;
};

// Functions, macros, namespaces and `loop`.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  virtual Value attribute(std::string_view name) const { return Value::undefined(name); }
  virtual void set_attribute(std::string_view name, const Value& value);
  virtual bool is_callable() const { return false; }
  virtual Value call(const Arguments& arguments);
  // Of the values that the object keeps alive.
  virtual int depth() const { return 0; }
};

}  // namespace ingot::jinja
