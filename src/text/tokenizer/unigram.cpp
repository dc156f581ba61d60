#include "text/tokenizer/unigram.h"

#include <cmath>
#include <ranges>
#include <set>

#include "base/error.h"
#include "text/unicode.h"

namespace ingot {

UnigramEncoder::UnigramEncoder(const TokenizerTables& tables) : tables_(tables) {
  std::set<size_t> lengths;
  for (Token id = 0; id < std::ssize(tables.scores); ++id)
    lengths.insert(tables.vocabulary.spellings[id].size());
  lengths.erase(0);
  lengths_.assign(lengths.begin(), lengths.end());
}

std::vector<UnigramEncoder::Path> UnigramEncoder::best_paths(std::string_view piece,
                                                             Allowance& allowance) const {
  const ModelOptions& options = tables_.rules.model;
  // Spellings often tie, and then the rounding of their sums decides.
  const auto rounded = [&](double sum) { return options.single_precision ? static_cast<float>(sum) : sum; };
  std::vector<Path> paths(piece.size() + 1);
  for (size_t start = 0; start < piece.size(); start = unicode::next(piece, start)) {
    const auto offer = [&](size_t end, Token token, double sum) {
      if (paths[end].last_length == 0 || sum > paths[end].score)
        paths[end] = {rounded(sum), end - start, token};
    };
    const size_t character_end = unicode::next(piece, start);
    bool is_known = false;
    for (const size_t length : lengths_) {
      const size_t end = start + length;
      if (end > piece.size()) break;
      if (end < piece.size() && unicode::is_continuation(piece[end])) continue;
      allowance.spend(1 + (length / 16));
      const Token token = tables_.vocabulary.find(piece.substr(start, length));
      if (token < 0 || std::isinf(tables_.scores[token])) continue;
      offer(end, token, paths[start].score + tables_.scores[token]);
      is_known |= end == character_end;
    }
    if (!is_known) offer(character_end, options.unknown, rounded(paths[start].score + options.unknown_score));
  }
  return paths;
}

void UnigramEncoder::encode(std::string_view piece, std::vector<Token>& tokens, Allowance& allowance) const {
  const ModelOptions& options = tables_.rules.model;
  const std::vector<Path> paths = best_paths(piece, allowance);
  std::vector<size_t> ends;
  for (size_t end = piece.size(); end > 0; end -= paths[end].last_length) ends.push_back(end);
  bool after_unknown = false;
  for (const size_t end : std::views::reverse(ends)) {
    const Path& path = paths[end];
    const std::string_view text = piece.substr(end - path.last_length, path.last_length);
    const bool is_unknown = path.last == options.unknown;
    const std::vector<Token> bytes =
        is_unknown && options.byte_fallback ? tables_.vocabulary.find_bytes(text) : std::vector<Token>();
    if (!bytes.empty()) {
      tokens.insert(tokens.end(), bytes.begin(), bytes.end());
    } else if (path.last < 0) {
      refuse("the tokenizer has no token for '{}', and none for the unknown. Leave it out of the text", text);
    } else if (!is_unknown || !after_unknown) {
      tokens.push_back(path.last);
    }
    after_unknown = is_unknown && bytes.empty();
  }
}

}  // namespace ingot
