// What can be told about a JSON schema without compiling it.
#pragma once

#include "base/json.h"

namespace ingot::grammar {

// A set of JSON types. JSON Schema's "number" is kInteger | kFraction.
using Types = unsigned;
inline constexpr Types kNull = 1, kBoolean = 2, kInteger = 4, kFraction = 8, kString = 16, kArray = 32,
                       kObject = 64, kAnyType = 127;

Types type_of(const Json& value);
// By a name in the keyword "type"; empty if there is no such type.
Types types_named(const Json& name);

// Tells a member that is null from one that is absent, for which it gives nullptr.
const Json* find_member(const Json& object, std::string_view key);

// What a "$ref" such as "#/$defs/Node" names within `root`, or nullptr.
const Json* find_reference(const Json& root, const Json& reference);
// The schema at the end of a chain of "$ref"s, or `schema` itself.
const Json& dereference(const Json& root, const Json& schema);

// Every type that a valid value may have, and perhaps more. It takes any schema, however ill-formed.
Types possible_types(const Json& root, const Json& schema);
// True only if no value satisfies both, as their types, constants or a required member show.
bool exclude_each_other(const Json& root, const Json& first, const Json& second);

}  // namespace ingot::grammar
