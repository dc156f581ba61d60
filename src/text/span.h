#pragma once

#include <cstddef>
#include <string_view>

namespace ingot {

// A range of bytes in a text.
struct Span {
  size_t begin = 0;
  size_t end = 0;

  std::string_view of(std::string_view text) const { return text.substr(begin, end - begin); }
};

}  // namespace ingot
