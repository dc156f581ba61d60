#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer/regex.h"
#include "text/tokenizer_spec.h"

namespace ingot {

// Cuts text into the pieces that merges may not cross.
class PreTokenizer {
 public:
  using Sink = std::function<void(std::string_view piece)>;

  explicit PreTokenizer(const std::vector<PreTokenizerStep>& steps);

  // `at_start` says that nothing precedes `text`, not even an added token. No piece is empty.
  void split(std::string_view text, bool at_start, Allowance& allowance, const Sink& sink) const;

 private:
  struct Step : PreTokenizerStep {
    std::optional<Regex> regex;
  };

  void apply(size_t index, std::string_view piece, bool at_start, Allowance& allowance,
             const Sink& sink) const;

  std::vector<Step> steps_;
};

}  // namespace ingot
