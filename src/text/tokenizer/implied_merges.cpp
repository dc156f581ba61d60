#include "text/tokenizer/implied_merges.h"

#include <unordered_set>

#include "base/strings.h"
#include "text/tokenizer/limits.h"
#include "text/unicode.h"

namespace ingot {
namespace {

// Runs of one letter, of every length up to n, make merges of n^3 / 3 bytes.
constexpr size_t kMaxMergeBytes = 128'000'000;

}  // namespace

std::vector<Merge> implied_merges(const std::vector<RankedToken>& tokens) {
  std::unordered_set<std::string_view> known;
  for (const RankedToken& token : tokens) {
    check_token_length(token.spelling.size());
    known.insert(token.spelling);
  }
  std::vector<Merge> merges;
  size_t bytes = 0;
  for (const auto& [whole, rank] : tokens) {
    for (size_t cut = unicode::next(whole, 0); cut < whole.size(); cut = unicode::next(whole, cut)) {
      if (!known.contains(whole.substr(0, cut)) || !known.contains(whole.substr(cut))) continue;
      bytes += whole.size();
      if (bytes > kMaxMergeBytes) refuse("the tokens imply over {} of merges", human_bytes(kMaxMergeBytes));
      merges.push_back({std::string(whole.substr(0, cut)), std::string(whole.substr(cut)), rank});
    }
  }
  return merges;
}

}  // namespace ingot
