#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "text/span.h"
#include "text/tokenizer/limits.h"

namespace ingot {

// A pattern in Oniguruma's dialect, run by PCRE2. Threads may share one.
class Regex {
 public:
  // Refuses a pattern that is malformed, or that PCRE2 would read differently.
  explicit Regex(std::string_view pattern);

  // The matches from left to right. `text` must be valid UTF-8.
  std::vector<Span> find_all(std::string_view text, Allowance& allowance) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ingot
