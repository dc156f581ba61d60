#include "cli/flags/suggestion.h"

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

// Whether `typed` is `word` with parts left out, as --temp and --max-tokens are.
bool abbreviates(const std::string& typed, const std::string& word) {
  constexpr size_t kShortestAbbreviation = 5;
  return typed.size() >= kShortestAbbreviation && edit_distance(typed, word) + typed.size() == word.size();
}

bool swaps_two_letters(std::string typed, const std::string& word) {
  const auto first = std::ranges::mismatch(typed, word).in1;
  if (typed.end() - first < 2) return false;
  std::iter_swap(first, first + 1);
  return typed == word;
}

}  // namespace

std::optional<std::string> closest_word(const std::string& typed, const std::vector<std::string>& known) {
  constexpr double kAbbreviationDistance = 1.5;  // less likely than one slip, and likelier than two
  std::optional<std::string> closest;
  double least = std::max(2.0, static_cast<double>(typed.size()) / 4) + 0.5;
  for (const std::string& word : known) {
    auto distance = swaps_two_letters(typed, word) ? 1 : static_cast<double>(edit_distance(typed, word));
    if (abbreviates(typed, word) || typed.starts_with(word))
      distance = std::min(distance, kAbbreviationDistance);
    if (distance < least) {
      least = distance;
      closest = word;
    }
  }
  return closest;
}

}  // namespace ingot::cli
