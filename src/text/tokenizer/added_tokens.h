#pragma once

#include <bitset>
#include <functional>
#include <string_view>
#include <vector>

#include "text/tokenizer/regex.h"
#include "text/tokenizer_spec.h"

namespace ingot {

// Finds added tokens in a text: the leftmost, and of those the longest.
class AddedTokenMatcher {
 public:
  struct Segment {
    Span span;
    Token token = -1;  // -1 for the text between tokens
  };

  explicit AddedTokenMatcher(std::vector<AddedToken> tokens);

  // Whether a token that is spelt at this place counts as one.
  using Filter = std::function<bool(const AddedToken&, Span)>;
  std::vector<Segment> split(std::string_view text, const Filter& counts, Allowance& allowance) const;

  // The longest token that `text` starts with, or null.
  const AddedToken* longest_prefix(std::string_view text, Allowance& allowance) const;

 private:
  std::vector<AddedToken> tokens_;  // sorted by content
  std::bitset<256> first_bytes_;
};

}  // namespace ingot
