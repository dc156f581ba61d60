// What can be told about a JSON schema without compiling it.
#pragma once

#include <functional>
#include <optional>
#include <span>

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

// Answers questions about the parts of one schema, however ill-formed. The schema outlives it.
class SchemaSearch {
 public:
  // `spend` is told of the work as it goes, and may end it by throwing.
  explicit SchemaSearch(
      const Json& root, std::function<void(size_t steps)> spend = [](size_t) {})
      : root_(root), spend_(std::move(spend)) {}

  // What a "$ref" such as "#/$defs/Node" names, or nullptr.
  const Json* find_reference(const Json& reference) const;
  // The schema at the end of a chain of "$ref"s, or `schema` itself.
  const Json& dereference(const Json& schema) const;

  // Every type that a valid value may have, and perhaps more.
  Types possible_types(const Json& schema) const;
  // True only if no value satisfies both, as their types, constants or a required member show.
  bool exclude_each_other(const Json& first, const Json& second) const;

 private:
  const Json* look_up(const Json& object, std::string_view key) const;
  const Json& member(const Json& object, std::string_view key) const;
  std::optional<std::span<const Json>> constants(const Json& schema) const;
  Types search_types(const Json& schema, int& subschemas_left) const;
  bool values_differ(const Json& first, const Json& second) const;
  bool member_differs(const Json& demanding, const Json& other) const;

  const Json& root_;
  std::function<void(size_t)> spend_;
};

}  // namespace ingot::grammar
