#include "text/grammar/schema.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"

namespace ingot::grammar {
namespace {

constexpr int kMaxReferenceChain = 16;
constexpr int kMaxSubschemasSearched = 1000;

std::string unescape_pointer(std::string_view step) {
  std::string name;
  for (size_t i = 0; i < step.size(); ++i) {
    const bool escape = step[i] == '~' && i + 1 < step.size();
    name += !escape ? step[i] : step[++i] == '1' ? '/' : '~';
  }
  return name;
}

std::optional<std::span<const Json>> items_of(const Json& list) {
  if (!list.is_array()) return std::nullopt;
  return list.as_array("a list");
}

}  // namespace

Types type_of(const Json& value) {
  if (value.is_number()) {
    const double number = value.as_number("a number");
    return number == std::floor(number) ? kInteger : kFraction;
  }
  if (value.is_array()) return kArray;
  if (value.is_object()) return kObject;
  if (value.is_string()) return kString;
  return value.is_bool() ? kBoolean : kNull;
}

Types types_named(const Json& name) {
  static constexpr std::pair<std::string_view, Types> kNames[] = {
      {"null", kNull},     {"boolean", kBoolean}, {"integer", kInteger}, {"number", kInteger | kFraction},
      {"string", kString}, {"array", kArray},     {"object", kObject}};
  for (const auto& [spelling, types] : kNames) {
    if (name.is_string() && name.as_string("type") == spelling) return types;
  }
  return 0;
}

const Json* find_member(const Json& object, std::string_view key) {
  // An absent member is always the same null.
  const Json& member = object[key];
  return &member == &Json()[key] ? nullptr : &member;
}

const Json* SchemaSearch::look_up(const Json& object, std::string_view key) const {
  spend_(1 + (key.size() / 32) + (object.is_object() ? object.as_object("a schema").size() / 8 : 0));
  return find_member(object, key);
}

const Json& SchemaSearch::member(const Json& object, std::string_view key) const {
  static const Json kAbsent;
  const Json* found = look_up(object, key);
  return found != nullptr ? *found : kAbsent;
}

const Json* SchemaSearch::find_reference(const Json& reference) const {
  if (!reference.is_string()) return nullptr;
  const std::string_view pointer = reference.as_string("$ref");
  spend_(pointer.size());
  if (pointer == "#") return &root_;
  if (!pointer.starts_with("#/")) return nullptr;
  const Json* at = &root_;
  for (const std::string_view step : split(pointer.substr(2), '/')) {
    if (at->is_array()) {
      const Json::Array& items = at->as_array("$ref");
      const int64_t index = parse_integer(step).value_or(-1);
      at = index >= 0 && index < std::ssize(items) ? &items[index] : nullptr;
    } else {
      at = look_up(*at, unescape_pointer(step));
    }
    if (at == nullptr) break;
  }
  return at;
}

const Json& SchemaSearch::dereference(const Json& schema) const {
  const Json* at = &schema;
  for (int link = 0; link < kMaxReferenceChain; ++link) {
    const Json* target = find_reference(member(*at, "$ref"));
    if (target == nullptr) break;
    at = target;
  }
  return *at;
}

// The values of "const" or "enum".
std::optional<std::span<const Json>> SchemaSearch::constants(const Json& schema) const {
  if (const Json* only = look_up(schema, "const")) return std::span(only, 1);
  return items_of(member(schema, "enum"));
}

Types SchemaSearch::search_types(const Json& schema, int& subschemas_left) const {
  if (--subschemas_left < 0) return kAnyType;
  Types types = kAnyType;
  const auto narrow = [&](std::optional<std::span<const Json>> list, auto types_of_item) {
    if (!list) return;
    spend_(list->size());
    Types any = 0;
    for (const Json& item : *list) any |= types_of_item(item);
    types &= any;
  };
  const auto search = [&](const Json& part) { return search_types(part, subschemas_left); };
  const Json& type = member(schema, "type");
  if (const Types named = types_named(type)) types = named;
  narrow(items_of(type), types_named);
  narrow(constants(schema), type_of);
  for (const char* keyword : {"anyOf", "oneOf", "allOf"}) narrow(items_of(member(schema, keyword)), search);
  if (const Json* target = find_reference(member(schema, "$ref"))) types &= search(*target);
  return types;
}

Types SchemaSearch::possible_types(const Json& schema) const {
  int subschemas_left = kMaxSubschemasSearched;
  return search_types(schema, subschemas_left);
}

bool SchemaSearch::values_differ(const Json& first, const Json& second) const {
  if ((possible_types(first) & possible_types(second)) == 0) return true;
  const auto these = constants(dereference(first));
  const auto those = constants(dereference(second));
  if (!these || !those) return false;
  spend_(these->size() * those->size() / 4);
  // Containers may be equal though they are written differently.
  const auto may_equal = [](const Json& a, const Json& b) {
    if (a.is_number() && b.is_number()) return a.as_number("a constant") == b.as_number("a constant");
    return a.is_array() || a.is_object() ? type_of(a) == type_of(b) : a == b;
  };
  return std::ranges::find_first_of(*these, *those, may_equal) == these->end();
}

// Whether `demanding` requires a member whose value `other` cannot have.
bool SchemaSearch::member_differs(const Json& demanding, const Json& other) const {
  const auto required = items_of(member(demanding, "required"));
  if (!required) return false;
  spend_(required->size());
  return std::ranges::any_of(*required, [&](const Json& name) {
    if (!name.is_string()) return false;
    const std::string& key = name.as_string("required");
    const Json* theirs = look_up(member(other, "properties"), key);
    return theirs != nullptr ? values_differ(member(member(demanding, "properties"), key), *theirs)
                             : member(other, "additionalProperties") == Json(false);
  });
}

bool SchemaSearch::exclude_each_other(const Json& first, const Json& second) const {
  if (values_differ(first, second)) return true;
  if ((possible_types(first) & possible_types(second)) != kObject) return false;
  const Json& one = dereference(first);
  const Json& other = dereference(second);
  return member_differs(one, other) || member_differs(other, one);
}

}  // namespace ingot::grammar
