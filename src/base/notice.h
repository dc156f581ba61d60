#pragma once

#include <functional>
#include <string_view>

#include "base/error.h"

namespace ingot {

// Notices tell the user about a choice made for them. They go to standard error unless a handler is set.
void set_notice_handler(std::function<void(std::string_view)> handler);
void post_notice(std::string_view text);

template <typename... Args>
void notice(std::format_string<const Args&...> pattern, const Args&... args) {
  post_notice(str(pattern, args...));
}

}  // namespace ingot
