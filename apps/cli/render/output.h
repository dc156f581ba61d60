// Results go to standard output. Everything else is a notice().
#pragma once

#include "base/error.h"

namespace ingot::cli {

// Shows the text at once, and fails if it cannot be written.
void print(std::string_view text);

template <typename... Args>
void print_line(std::format_string<const Args&...> pattern, const Args&... args) {
  print(str(pattern, args...) + '\n');
}

// Zero if no time was measured.
inline double per_second(double amount, double seconds) { return seconds > 0 ? amount / seconds : 0; }

}  // namespace ingot::cli
