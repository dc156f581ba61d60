#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer_spec.h"

namespace ingot {

class Normalizer {
 public:
  struct Result {
    std::string text;
    bool lost_start = false;  // whether white space was stripped from the left
  };

  explicit Normalizer(const std::vector<NormalizerStep>& steps);

  Result apply(std::string_view text, Allowance& allowance) const;

 private:
  struct Step : NormalizerStep {
    CharacterMap map;
    AddedTokenMatcher kept_matcher;
    std::optional<Regex> regex;
  };

  std::vector<Step> steps_;
};

}  // namespace ingot
