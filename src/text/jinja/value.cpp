#include "text/jinja/value.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/budget.h"
#include "text/unicode.h"

namespace ingot::jinja {
namespace {

// Printing, comparing and destroying a value recurse.
constexpr int kMaxDepth = 256;
// Filters make a few passing copies of a list, which no reservation counts.
constexpr size_t kMaxItems = 4'000'000;
constexpr size_t kAllocationOverhead = 96;

int checked_depth(int deepest_member) {
  if (deepest_member >= kMaxDepth) refuse("a value is nested over {} levels deep", kMaxDepth);
  return deepest_member + 1;
}

Value::List characters_of(const MarkedText& source) {
  const std::string_view text = source.bytes();
  Value::List characters;
  for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
    characters.emplace_back(source.slice(text.substr(at, unicode::next(text, at) - at)));
  }
  return characters;
}

}  // namespace

struct Value::StringData {
  StringData(MarkedText source, bool is_markup)
      : reservation(source.footprint() + kAllocationOverhead), text(std::move(source)), markup(is_markup) {
    check_string_size(text.bytes().size());
    spend_bytes(text.footprint());
  }
  Reservation reservation;
  MarkedText text;
  bool markup;
};

struct Value::ListData {
  ListData(List source, ListKind source_kind)
      : reservation((source.size() * sizeof(Value)) + kAllocationOverhead),
        items(std::move(source)),
        kind(source_kind) {
    if (items.size() > kMaxItems) refuse("a list has over {} items", kMaxItems);
    spend_steps(items.size());
    for (const Value& item : items) depth = std::max(depth, checked_depth(item.depth()));
  }
  Reservation reservation;
  List items;
  ListKind kind;
  int depth = 1;
};

struct Value::DictData {
  explicit DictData(Dict source) : reservation((source.size() * 4 * sizeof(Value)) + kAllocationOverhead) {
    for (auto& [key, value] : source) {
      depth = std::max(depth, checked_depth(std::max(key.depth(), value.depth())));
      const size_t at = position(key);
      if (at < members.size()) {
        members[at].second = std::move(value);
        continue;
      }
      if (key.is_string()) string_positions.emplace(key.as_string(), at);
      members.emplace_back(std::move(key), std::move(value));
    }
  }

  size_t position(const Value& key) const {
    if (!key.is_string()) return std::ranges::find(members, key, &Dict::value_type::first) - members.begin();
    spend_bytes(key.as_string().size());
    const auto found = string_positions.find(key.as_string());
    return found == string_positions.end() ? members.size() : found->second;
  }

  Reservation reservation;
  Dict members;
  std::unordered_map<std::string_view, size_t> string_positions;
  int depth = 1;
};

Value::Value(MarkedText text) : data_(std::make_shared<const StringData>(std::move(text), false)) {}
Value::Value(List items, ListKind kind) : data_(std::make_shared<const ListData>(std::move(items), kind)) {}
Value::Value(Dict members) : data_(std::make_shared<const DictData>(std::move(members))) {}

Value Value::undefined(std::string_view name) {
  Value value;
  value.data_ = Undefined{name};
  return value;
}

Value Value::markup(MarkedText text) {
  Value value;
  value.data_ = std::make_shared<const StringData>(std::move(text), true);
  return value;
}

Value Value::from_json(const Json& json) {
  if (json.is_null()) return nullptr;
  if (json.is_bool()) return json.as_bool({});
  if (json.is_int()) return json.as_int({});
  if (json.is_number()) return json.as_number({});
  if (json.is_string()) {
    if (find_invalid_utf8(json.as_string({})) != std::string_view::npos)
      refuse("a message is not valid UTF-8");
    return json.as_string({});
  }
  if (json.is_array()) {
    List items;
    for (const Json& item : json.as_array({})) items.push_back(from_json(item));
    return items;
  }
  Dict members;
  for (const auto& [key, member] : json.as_object({})) members.emplace_back(key, from_json(member));
  return members;
}

bool Value::is_markup() const { return is_string() && std::get<Shared<StringData>>(data_)->markup; }

int64_t Value::as_int() const {
  if (!is_integral()) mismatch("an integer");
  return is_bool() ? static_cast<int64_t>(std::get<bool>(data_)) : std::get<int64_t>(data_);
}

double Value::as_float() const {
  if (!is_number()) mismatch("a number");
  return is_float() ? std::get<double>(data_) : static_cast<double>(as_int());
}

const MarkedText& Value::as_text() const {
  if (!is_string()) mismatch("a string");
  return std::get<Shared<StringData>>(data_)->text;
}

const Value::List& Value::as_list() const {
  if (!is_list()) mismatch("a list");
  return std::get<Shared<ListData>>(data_)->items;
}

const Value::Dict& Value::as_dict() const {
  if (!is_dict()) mismatch("a dict");
  return std::get<Shared<DictData>>(data_)->members;
}

ListKind Value::list_kind() const { return std::get<Shared<ListData>>(data_)->kind; }

Object* Value::object() const {
  const auto* pointer = std::get_if<std::shared_ptr<Object>>(&data_);
  return pointer == nullptr ? nullptr : pointer->get();
}

void Value::mismatch(std::string_view expected) const {
  if (is_undefined() && !std::get<Undefined>(data_).name.empty()) {
    refuse("'{}' is undefined", std::get<Undefined>(data_).name);
  }
  refuse("expected {}, found {}", expected, type_name());
}

std::string_view Value::type_name() const {
  if (object() != nullptr) return object()->type_name();
  if (is_list() && list_kind() == ListKind::kIterator) return "an iterator";
  constexpr std::array kNames = {"an undefined value", "none",   "a boolean", "an integer", "a float",
                                 "a string",           "a list", "a dict"};
  return kNames[data_.index()];
}

bool Value::truthy() const {
  if (is_absent()) return false;
  if (is_number()) return as_float() != 0;
  if (is_string()) return !as_string().empty();
  return object() != nullptr || (is_list() && list_kind() == ListKind::kIterator) || length() > 0;
}

size_t Value::length() const {
  if (is_undefined()) return 0;
  if (is_list()) return as_list().size();
  if (is_dict()) return as_dict().size();
  if (!is_string()) mismatch("a value with a length");
  spend_bytes(as_string().size());
  return unicode::length(as_string());
}

Value Value::iterate() const {
  if (is_list()) return *this;
  if (is_string()) return characters_of(as_text());
  List keys;
  if (is_dict()) {
    for (const auto& member : as_dict()) keys.push_back(member.first);
  } else if (!is_undefined()) {
    mismatch("a list, a dict or a string");
  }
  return keys;
}

const Value* Value::find(const Value& key) const {
  const Dict& members = as_dict();
  const size_t at = std::get<Shared<DictData>>(data_)->position(key);
  return at < members.size() ? &members[at].second : nullptr;
}

int Value::depth() const {
  if (is_list()) return std::get<Shared<ListData>>(data_)->depth;
  if (is_dict()) return std::get<Shared<DictData>>(data_)->depth;
  return object() == nullptr ? 0 : object()->depth();
}

bool Value::operator==(const Value& other) const {
  spend_steps(1);
  if (is_integral() && other.is_integral()) return as_int() == other.as_int();
  if (is_number() && other.is_number()) return as_float() == other.as_float();
  if (data_.index() != other.data_.index()) return false;
  if (is_string()) {
    spend_bytes(std::min(as_string().size(), other.as_string().size()));
    return as_string() == other.as_string();
  }
  if (is_list()) return list_kind() == other.list_kind() && as_list() == other.as_list();
  if (is_dict()) {
    return length() == other.length() && std::ranges::all_of(as_dict(), [&](const auto& member) {
             const Value* match = other.find(member.first);
             return match != nullptr && *match == member.second;
           });
  }
  return object() == other.object();
}

bool Value::less(const Value& other) const {
  spend_steps(1);
  if (is_integral() && other.is_integral()) return as_int() < other.as_int();
  if (is_number()) return as_float() < other.as_float();
  if (is_string()) {
    spend_bytes(std::min(as_string().size(), other.as_string().size()));
    return as_string() < other.as_string();
  }
  if (!is_list()) mismatch("a value with an order");
  const auto [mine, theirs] = std::ranges::mismatch(as_list(), other.as_list());
  return theirs != other.as_list().end() && (mine == as_list().end() || mine->less(*theirs));
}

void Arguments::bind_to(std::span<const std::string_view> names, std::span<Value> bound) const {
  if (positional.size() > names.size()) {
    refuse("expected at most {} arguments, found {}", names.size(), positional.size());
  }
  std::ranges::copy(positional, bound.begin());
  for (const auto& [name, value] : keywords) {
    const size_t at = std::ranges::find(names, name) - names.begin();
    if (at == names.size() || at < positional.size()) refuse("unexpected argument '{}'", name);
    bound[at] = value;
  }
}

void Object::set_attribute(std::string_view name, const Value& /*value*/) {
  refuse("expected a namespace to set '{}' in, found {}", name, type_name());
}

Value Object::call(const Arguments& /*arguments*/) { refuse("expected a function, found {}", type_name()); }

}  // namespace ingot::jinja
