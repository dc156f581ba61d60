#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

// The known word that `typed` is most likely a slip for, if any is near enough.
std::optional<std::string> closest_word(const std::string& typed, const std::vector<std::string>& known);

}  // namespace ingot::cli
