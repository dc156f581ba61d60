#pragma once

#include "base/json.h"
#include "cli/commands.h"

namespace ingot::cli {

// What /set changes.
struct ChatSettings {
  SamplingOverrides sampling;
  std::optional<int64_t> max_tokens;
  std::vector<std::string> stops;
  std::optional<bool> thinking;

  // Refuses a value outside its range.
  void validate() const;
  // With "key=value;..." applied. Refuses a bad key or value.
  ChatSettings with(std::string_view assignments) const;
};

}  // namespace ingot::cli
