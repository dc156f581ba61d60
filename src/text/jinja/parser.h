#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace ingot::jinja {

// Refuses a syntax error, naming `origin` and the line.
Template parse(std::string_view source, std::string_view origin);

}  // namespace ingot::jinja
