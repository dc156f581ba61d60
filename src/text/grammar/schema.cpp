#include "text/grammar/schema.h"

#include <algorithm>
#include <cmath>
#include <optional>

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

// The values of "const" or "enum".
std::optional<Json::Array> constants(const Json& schema) {
  if (const Json* only = find_member(schema, "const")) return Json::Array{*only};
  if (schema["enum"].is_array()) return schema["enum"].as_array("enum");
  return std::nullopt;
}

Types search_types(const Json& root, const Json& schema, int& budget) {
  if (--budget < 0) return kAnyType;
  Types types = kAnyType;
  const auto narrow = [&](const Json& list, auto types_of_item) {
    if (!list.is_array()) return;
    Types any = 0;
    for (const Json& item : list.as_array("a list")) any |= types_of_item(item);
    types &= any;
  };
  const auto search = [&](const Json& part) { return search_types(root, part, budget); };
  if (const Types named = types_named(schema["type"])) types = named;
  narrow(schema["type"], types_named);
  if (const auto values = constants(schema)) narrow(*values, type_of);
  for (const char* keyword : {"anyOf", "oneOf", "allOf"}) narrow(schema[keyword], search);
  if (const Json* target = find_reference(root, schema["$ref"])) types &= search(*target);
  return types;
}

bool values_differ(const Json& root, const Json& first, const Json& second) {
  if ((possible_types(root, first) & possible_types(root, second)) == 0) return true;
  const auto these = constants(dereference(root, first));
  const auto those = constants(dereference(root, second));
  // Containers may be equal though they are written differently.
  const auto may_equal = [](const Json& a, const Json& b) {
    if (a.is_number() && b.is_number()) return a.as_number("a constant") == b.as_number("a constant");
    return a.is_array() || a.is_object() ? type_of(a) == type_of(b) : a == b;
  };
  return these && those && std::ranges::find_first_of(*these, *those, may_equal) == these->end();
}

// Whether `demanding` requires a member whose value `other` cannot have.
bool member_differs(const Json& root, const Json& demanding, const Json& other) {
  if (!demanding["required"].is_array()) return false;
  return std::ranges::any_of(demanding["required"].as_array("required"), [&](const Json& name) {
    if (!name.is_string()) return false;
    const std::string& key = name.as_string("required");
    const Json* theirs = find_member(other["properties"], key);
    return theirs != nullptr ? values_differ(root, demanding["properties"][key], *theirs)
                             : other["additionalProperties"] == Json(false);
  });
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

const Json* find_reference(const Json& root, const Json& reference) {
  if (!reference.is_string()) return nullptr;
  const std::string_view pointer = reference.as_string("$ref");
  if (pointer == "#") return &root;
  if (!pointer.starts_with("#/")) return nullptr;
  const Json* at = &root;
  for (const std::string_view step : split(pointer.substr(2), '/')) {
    if (at->is_array()) {
      const Json::Array& items = at->as_array("$ref");
      const int64_t index = parse_integer(step).value_or(-1);
      at = index >= 0 && index < std::ssize(items) ? &items[index] : nullptr;
    } else {
      at = find_member(*at, unescape_pointer(step));
    }
    if (at == nullptr) break;
  }
  return at;
}

const Json& dereference(const Json& root, const Json& schema) {
  const Json* at = &schema;
  for (int link = 0; link < kMaxReferenceChain; ++link) {
    const Json* target = find_reference(root, (*at)["$ref"]);
    if (target == nullptr) break;
    at = target;
  }
  return *at;
}

Types possible_types(const Json& root, const Json& schema) {
  int budget = kMaxSubschemasSearched;
  return search_types(root, schema, budget);
}

bool exclude_each_other(const Json& root, const Json& first, const Json& second) {
  if (values_differ(root, first, second)) return true;
  if ((possible_types(root, first) & possible_types(root, second)) != kObject) return false;
  const Json& one = dereference(root, first);
  const Json& other = dereference(root, second);
  return member_differs(root, one, other) || member_differs(root, other, one);
}

}  // namespace ingot::grammar
