// The methods of Python's str, list and dict that change nothing.
#pragma once

#include <optional>
#include <string_view>

#include "text/jinja/value.h"

namespace ingot::jinja {

// `self.name` as a function, or nothing if there is no such method.
std::optional<Value> bind_method(const Value& self, std::string_view name);
// The method must exist.
Value call_method(const Value& self, std::string_view name, const Arguments& arguments = {});

bool is_python_space(char32_t c);
std::optional<double> parse_float(std::string_view text);
// std::string_view::find, in linear time and within the budget.
size_t find_text(std::string_view text, std::string_view sought, size_t from = 0);

}  // namespace ingot::jinja
