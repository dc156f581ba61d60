#pragma once

#include <string>

#include "base/json.h"
#include "text/jinja/syntax.h"

namespace ingot::jinja {

// Refuses a mistake in the template or an exception that it raises, naming the template's origin.
std::string render(const Template& parsed, const Json::Object& variables);

}  // namespace ingot::jinja
