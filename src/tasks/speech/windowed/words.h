#pragma once

#include "tasks/speech/transcriber.h"

namespace ingot::windowed {

// Groups text tokens into words, with punctuation joined to its word but left out of that word's time. Token
// i lasts from times[i] to times[i + 1]. In a language without spaces, each whole character may be a word.
std::vector<Word> group_words(std::span<const Token> tokens, std::span<const double> times,
                              const Tokenizer& tokenizer, std::string_view language);

}  // namespace ingot::windowed
