// Python's two kinds of format string.
#pragma once

#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace ingot::jinja {

// `pattern % values`, with %s, %r, %d and %.Nf.
std::string format_percent(std::string_view pattern, const Value::List& values);
// str.format, with {}, {0} and {name}.
std::string format_braces(std::string_view pattern, const Arguments& arguments);

}  // namespace ingot::jinja
