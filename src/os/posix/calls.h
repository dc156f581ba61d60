// How POSIX reports a failure.
#pragma once

#include <cerrno>
#include <system_error>

namespace ingot::os {

[[noreturn]] inline void throw_error(int number) { throw std::system_error(number, std::generic_category()); }

// Passes on a result that is not negative.
template <typename Result>
Result checked(Result result) {
  if (result < 0) throw_error(errno);
  return result;
}

// Makes the call again for as long as signals interrupt it.
template <typename Call>
auto uninterrupted(const Call& call) {
  while (true) {
    if (const auto result = call(); result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace ingot::os
