// SentencePiece's precompiled normalization rules: a double-array trie from texts to their replacements.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

class CharacterMap {
 public:
  struct Match {
    size_t length;  // of the text that is replaced
    std::string_view replacement;
  };
  enum class Prefer : uint8_t { kShortest, kLongest };

  // No bytes make a map without rules.
  explicit CharacterMap(std::span<const char> stored);

  // The rule for the start of `text`.
  std::optional<Match> find(std::string_view text, Prefer prefer) const;

 private:
  uint32_t unit(uint32_t node) const;

  std::vector<uint32_t> units_;
  std::string replacements_;  // each ends with a zero byte
};

}  // namespace ingot
