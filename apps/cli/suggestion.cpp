#include "cli/suggestion.h"

#include <algorithm>
#include <numeric>

namespace ingot::cli {
namespace {

size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> closest_word(const std::string& typed, const std::vector<std::string>& known) {
  constexpr size_t kShortestAbbreviation = 4;
  std::optional<std::string> closest;
  size_t least = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& word : known) {
    const bool is_abbreviation = typed.size() >= kShortestAbbreviation && word.starts_with(typed);
    size_t distance = edit_distance(typed, word);
    if (is_abbreviation || typed.starts_with(word)) distance = std::min<size_t>(distance, 2);
    if (distance < least) {
      least = distance;
      closest = word;
    }
  }
  return closest;
}

}  // namespace ingot::cli
