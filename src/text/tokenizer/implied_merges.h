#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer_spec.h"

namespace ingot {

struct RankedToken {
  std::string_view spelling;
  int32_t rank = 0;
};

// For files that list no merges: any two tokens that spell a third merge, at the third's rank.
std::vector<Merge> implied_merges(const std::vector<RankedToken>& tokens);

}  // namespace ingot
