// Nodes carry generic attributes; code reads and writes them as option structs. Such a struct lists its
// fields:
//
//   void fields(auto&& field) { field("epsilon", epsilon); }
//
// An enum is stored by name, from the list that names_of(TheEnum) returns.
#pragma once

#include <algorithm>
#include <type_traits>

#include "base/error.h"
#include "base/json.h"

namespace ingot {

template <typename Options>
Json to_attributes(Options options) {
  Json attributes = Json::Object{};
  options.fields([&]<typename T>(const char* name, const T& value) {
    if constexpr (std::is_enum_v<T>) {
      attributes.set(name, names_of(value)[static_cast<size_t>(value)]);
    } else if constexpr (std::is_arithmetic_v<T>) {
      attributes.set(name, value);
    } else {
      attributes.set(name, Json::list(value));
    }
  });
  return attributes;
}

// An absent attribute keeps its default. An unknown one is refused, since ignoring it would compute
// something else.
template <typename Options>
Options from_attributes(const Json& attributes) {
  Options options{};
  for (const auto& [key, json] : attributes.as_object("attributes")) {
    bool known = false;
    options.fields([&]<typename T>(std::string_view name, T& value) {
      if (name != key) return;
      known = true;
      if constexpr (std::is_enum_v<T>) {
        const auto names = names_of(value);
        const auto found = std::ranges::find(names, json.as_string(name));
        if (found == names.end()) refuse("{} {} is unknown", name, json.dump());
        value = static_cast<T>(found - names.begin());
      } else if constexpr (std::is_same_v<T, bool>) {
        value = json.as_bool(name);
      } else if constexpr (std::is_integral_v<T>) {
        value = static_cast<T>(json.as_int(name));
      } else if constexpr (std::is_floating_point_v<T>) {
        value = static_cast<T>(json.as_number(name));
      } else {
        for (const Json& item : json.as_array(name)) value.push_back(item.as_int(name));
      }
    });
    if (!known) refuse("the attribute '{}' is unknown", key);
  }
  return options;
}

}  // namespace ingot
