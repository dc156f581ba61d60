#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace ingot::jinja {

// `value | name(arguments)` and `value is name(arguments)`. Each refuses a name that it does not know.
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& value, const Arguments& arguments);

struct Filter {
  std::string_view name;
  Value (*function)(const Value& value, const Arguments& arguments);
};
std::span<const Filter> sequence_filters();

}  // namespace ingot::jinja
