#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer/limits.h"
#include "text/tokenizer/tables.h"

namespace ingot {

// Spells a piece with the tokens whose scores have the greatest sum.
class UnigramEncoder {
 public:
  explicit UnigramEncoder(const TokenizerTables& tables);

  // Appends the tokens of one piece.
  void encode(std::string_view piece, std::vector<Token>& tokens, Allowance& allowance) const;

 private:
  // The best spelling of the text up to some byte.
  struct Path {
    double score = 0;
    size_t last_length = 0;  // 0 while there is none
    Token last = -1;
  };

  std::vector<Path> best_paths(std::string_view piece, Allowance& allowance) const;

  const TokenizerTables& tables_;
  std::vector<size_t> lengths_;  // in bytes, that some token has; rising
};

}  // namespace ingot
