#pragma once

#include <functional>

#include "text/jinja/syntax.h"
#include "text/jinja/value.h"

namespace ingot::jinja {

// Refuses a mistake in the template or an exception that it raises, naming the template's origin.
// The variables are made within the rendering's budget.
MarkedText render(const Template& parsed, const std::function<Value::Dict()>& variables);

}  // namespace ingot::jinja
