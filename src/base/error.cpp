#include "base/error.h"

namespace ingot::detail {

std::string format(std::string_view pattern, std::format_args args) { return std::vformat(pattern, args); }

void assertion_failed(const char* condition, const char* file, int line) {
  throw std::logic_error(str("internal error at {}:{}: expected {}. This is a bug in Ingot; please report it",
                             file, line, condition));
}

}  // namespace ingot::detail
