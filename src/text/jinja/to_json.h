// Python's json.dumps.
#pragma once

#include <optional>
#include <string>

#include "text/jinja/value.h"

namespace ingot::jinja {

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<std::string> indent;
  std::string item_separator = ", ";
  std::string key_separator = ": ";
};
std::string to_json(const Value& value, const JsonStyle& style);

}  // namespace ingot::jinja
