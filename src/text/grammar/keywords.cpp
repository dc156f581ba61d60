#include "text/grammar/keywords.h"

#include <algorithm>

#include "base/error.h"

namespace ingot::grammar {
namespace {

struct Keyword {
  std::string_view name;
  Types subject = 0;  // none if it speaks of every type
};

constexpr Types kNumber = kInteger | kFraction;

constexpr Keyword kEnforced[] = {{"type"},
                                 {"enum"},
                                 {"const"},
                                 {"anyOf"},
                                 {"oneOf"},
                                 {"allOf"},
                                 {"$ref"},
                                 {"discriminator"},
                                 {"format"},
                                 {"properties", kObject},
                                 {"required", kObject},
                                 {"additionalProperties", kObject},
                                 {"items", kArray},
                                 {"prefixItems", kArray},
                                 {"minItems", kArray},
                                 {"maxItems", kArray},
                                 {"minLength", kString},
                                 {"maxLength", kString},
                                 {"pattern", kString},
                                 {"minimum", kNumber},
                                 {"maximum", kNumber},
                                 {"exclusiveMinimum", kNumber},
                                 {"exclusiveMaximum", kNumber}};

constexpr std::string_view kUnenforced[] = {
    "$dynamicRef",       "$recursiveRef",     "additionalItems",  "contains",
    "dependencies",      "dependentRequired", "dependentSchemas", "if",
    "maxProperties",     "minProperties",     "multipleOf",       "not",
    "patternProperties", "propertyNames",     "unevaluatedItems", "unevaluatedProperties",
    "uniqueItems"};

// The second of each pair means something else when the first stands beside it.
constexpr std::pair<std::string_view, std::string_view> kEntangled[] = {
    {"properties", "additionalProperties"}, {"prefixItems", "items"}};

const Keyword* find_enforced(std::string_view name) {
  const Keyword* keyword = std::ranges::find(kEnforced, name, &Keyword::name);
  return keyword == std::end(kEnforced) ? nullptr : keyword;
}

bool demands_nothing(std::string_view keyword, const Json& value) {
  return (keyword == "uniqueItems" && value == Json(false)) ||
         (keyword == "minProperties" && value == Json(0)) ||
         (keyword == "propertyNames" && value == Json(Json::Object{{"type", "string"}}));
}

Json names_of(Types types) {
  Json::Array names;
  for (const char* name : {"null", "boolean", "integer", "number", "string", "array", "object"}) {
    if ((types_named(name) & ~types) == 0) names.emplace_back(name);
  }
  return names;
}

}  // namespace

Json assertions(const Json& schema, std::string_view where) {
  Json kept = Json::Object{};
  if (schema.is_bool()) {
    if (schema == Json(false)) kept.set("type", Json::Array{});
    return kept;
  }
  for (const auto& [name, value] : schema.as_object(where)) {
    if (std::ranges::count(kUnenforced, name) > 0 && !demands_nothing(name, value))
      refuse("{}: the keyword {} cannot be enforced. Remove it, and check it in the answer", where, name);
    if (find_enforced(name) != nullptr) kept.set(name, value);
  }
  return kept;
}

Json without_keyword(const Json& schema, std::string_view keyword) {
  Json::Object members = schema.as_object("a schema");
  std::erase_if(members, [&](const auto& member) { return member.first == keyword; });
  return members;
}

Json conjoin(Json schema, const Json& other, std::string_view where) {
  const auto refuse_clash = [&](std::string_view keyword) {
    refuse("{}: {} beside $ref, allOf, anyOf or oneOf clashes with the schema there. Write it in one place",
           where, keyword);
  };
  for (const auto& [listed, rest] : kEntangled) {
    if (schema[listed] == other[listed]) continue;
    if ((!schema[rest].is_null() && !other[listed].is_null()) ||
        (!other[rest].is_null() && !schema[listed].is_null()))
      refuse_clash(rest);
  }
  for (const auto& [name, value] : other.as_object(where)) {
    const Json* present = find_member(schema, name);
    if (present == nullptr || *present == value) {
      schema.set(name, value);
    } else if (name == "type") {
      schema.set(name, names_of(declared_types(schema, where) & declared_types(other, where)));
    } else if (name == "required") {
      Json::Array names = present->as_array(str("{}/required", where));
      for (const Json& more : value.as_array(str("{}/required", where))) names.push_back(more);
      schema.set(name, std::move(names));
    } else {
      refuse_clash(name);
    }
  }
  return schema;
}

Types declared_types(const Json& schema, std::string_view where) {
  const Json* type = find_member(schema, "type");
  if (type == nullptr) return kAnyType;
  Types types = 0;
  for (const Json& name : type->is_array() ? type->as_array("type") : Json::Array{*type}) {
    if (types_named(name) == 0) {
      refuse("{}/type: {:.60} is unknown. Use string, number, integer, boolean, null, array or object", where,
             name.dump());
    }
    types |= types_named(name);
  }
  return types;
}

Types intended_types(const Json& schema, std::string_view where) {
  Types subjects = 0;
  for (const auto& [name, value] : schema.as_object(where)) subjects |= find_enforced(name)->subject;
  return subjects != 0 && schema["type"].is_null() ? subjects : declared_types(schema, where);
}

}  // namespace ingot::grammar
