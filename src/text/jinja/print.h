// Values as text, character for character as Python writes them.
#pragma once

#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace ingot::jinja {

// Appends within the limits of the budget.
void append(std::string& out, std::string_view text);
void append(MarkedText& out, const MarkedText& text);
// `part` is a view into `source`.
void append(MarkedText& out, const MarkedText& source, std::string_view part);

// The string `bytes`, which was made from `source` alone, and is trusted if all of that is.
Value derived_from(const Value& source, std::string bytes);

MarkedText to_text(const Value& value);  // str()
std::string to_repr(const Value& value);
// HTML escapes, unless the value is markup already.
MarkedText to_escaped(const Value& value);

}  // namespace ingot::jinja
