#include "tasks/speech/windowed/words.h"

#include <algorithm>
#include <array>

#include "text/unicode.h"

namespace ingot::windowed {
namespace {

constexpr std::array<std::string_view, 6> kWithoutSpaces = {"ja", "lo", "my", "th", "yue", "zh"};
// They end a word even where a space comes before them, as in French.
constexpr std::array<std::string_view, 6> kClosingMarks = {" !", " %", " :", " ;", " ?", " »"};

bool is_spoken(std::string_view text) {
  for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
    const char32_t character = unicode::code_point_at(text, at);
    if (unicode::is_letter(character) || unicode::is_digit(character)) return true;
  }
  return false;
}

}  // namespace

std::vector<Word> group_words(std::span<const Token> tokens, std::span<const double> times,
                              const Tokenizer& tokenizer, std::string_view language) {
  const bool has_spaces = std::ranges::count(kWithoutSpaces, language) == 0;
  std::vector<Word> words;
  Detokenizer detokenizer(tokenizer);
  size_t first = 0;  // of the tokens whose character is not complete yet
  for (size_t index = 0; index < tokens.size(); ++index) {
    std::string piece = detokenizer.push(tokens[index]);
    if (index + 1 == tokens.size()) piece += detokenizer.finish();
    if (piece.empty()) continue;
    const Word part{times[first], times[index + 1], piece};
    first = index + 1;

    const bool may_start_word = piece.starts_with(' ') ? std::ranges::count(kClosingMarks, piece) == 0
                                                       : !has_spaces && is_spoken(piece);
    if (words.empty() || (may_start_word && is_spoken(words.back().text))) {
      words.push_back(part);
      continue;
    }
    Word& word = words.back();
    if (is_spoken(piece)) {
      if (!is_spoken(word.text)) word.start = part.start;
      word.end = part.end;
    }
    word.text += piece;
  }
  return words;
}

}  // namespace ingot::windowed
