// The regular expressions of JSON Schema, and its string formats.
#pragma once

#include <optional>

#include "text/grammar/json_syntax.h"

namespace ingot::grammar {

struct Pattern {
  Rule rule = 0;
  // In characters, up to kUnbounded.
  int64_t shortest = 0;
  int64_t longest = 0;
};

// The contents of the strings in which `pattern` finds a match. Refuses what a grammar cannot say, such as a
// look-ahead; `where` names the pattern in that message.
Pattern add_pattern(Builder& builder, JsonSyntax& syntax, std::string_view pattern, Quoting quoting,
                    std::string_view where);

// A pattern whose matches all have the format, such as "date-time".
std::optional<std::string> format_pattern(std::string_view format);

}  // namespace ingot::grammar
