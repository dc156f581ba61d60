#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace ingot::jinja {

// + - * / // % ** ~
Value apply_binary(std::string_view symbol, const Value& left, const Value& right);
// == != < <= > >= in, not in
bool compare(std::string_view symbol, const Value& left, const Value& right);

// `value.name` prefers a method to a key, and `value[key]` a key to a method. Each gives undefined for what
// is missing, and refuses an undefined `value`. `name` must outlive the result.
Value get_attribute(const Value& value, std::string_view name);
Value get_item(const Value& value, const Value& key);
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step);

}  // namespace ingot::jinja
