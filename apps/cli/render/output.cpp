#include "cli/render/output.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace ingot::cli {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  fail("standard output cannot be written: {}", std::generic_category().message(errno));
}

}  // namespace ingot::cli
