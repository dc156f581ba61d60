#pragma once

#include <string>
#include <string_view>

namespace ingot {

// A tensor's name in another layout: each pair replaces its first occurrence, in turn.
inline std::string renamed(std::string name,
                           std::initializer_list<std::pair<std::string_view, std::string_view>> renames) {
  for (const auto& [from, to] : renames) {
    if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  }
  return name;
}

}  // namespace ingot
