// Python's two kinds of format string.
#pragma once

#include "text/jinja/value.h"

namespace ingot::jinja {

// `pattern % values`, with %s, %r, %d and %.Nf.
MarkedText format_percent(const MarkedText& source, const Value::List& values);
// str.format, with {}, {0} and {name}.
MarkedText format_braces(const MarkedText& source, const Arguments& arguments);

}  // namespace ingot::jinja
