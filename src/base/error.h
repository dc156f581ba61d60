#pragma once

#include <format>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ingot {

// Bad input: something the user can put right. The text names the file, what was expected, what was found
// and what to do. Every other failure (a full disk, a lost device, no network) is a std::runtime_error.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {
std::string format(std::string_view pattern, std::format_args args);
[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);
}  // namespace detail

// std::format with its machinery compiled once, which saves seconds in every file that formats.
template <typename... Args>
std::string str(std::format_string<const Args&...> pattern, const Args&... args) {
  return detail::format(pattern.get(), std::make_format_args(args...));
}

// Refuses bad input.
template <typename... Args>
[[noreturn]] void refuse(std::format_string<const Args&...> pattern, const Args&... args) {
  throw InputError(str(pattern, args...));
}

// Reports a failure that is not the input's fault.
template <typename... Args>
[[noreturn]] void fail(std::format_string<const Args&...> pattern, const Args&... args) {
  throw std::runtime_error(str(pattern, args...));
}

}  // namespace ingot

// For our own bugs only. It throws std::logic_error, so that a program that embeds Ingot lives on.
#define INGOT_ASSERT(condition) \
  ((condition) ? void() : ::ingot::detail::assertion_failed(#condition, __FILE_NAME__, __LINE__))
