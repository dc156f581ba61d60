// Values as text, character for character as Python writes them.
#pragma once

#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace ingot::jinja {

// Appends within the limits of the budget.
void append(std::string& out, std::string_view text);

std::string to_text(const Value& value);  // str()
std::string to_repr(const Value& value);
// HTML escapes, unless the value is markup already.
std::string to_escaped(const Value& value);

}  // namespace ingot::jinja
