#pragma once

#include <string>
#include <vector>

#include "text/stop_strings.h"
#include "text/tokenizer.h"

namespace ingot {

// Turns tokens into text as they are generated. Every piece is valid UTF-8, and the pieces together equal
// Tokenizer::decode() up to the first stop string, which is left out. `tokenizer` must outlive the stream.
class TextStream {
 public:
  explicit TextStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings = {})
      : detokenizer_(tokenizer), stops_(std::move(stop_strings)) {}

  // The text that is now certain. Part of a character, or what may begin a stop string, is held back.
  std::string push(Token token) { return stops_.pass(detokenizer_.push(token), false); }
  // Whatever is still held back.
  std::string finish() { return stops_.pass(detokenizer_.finish(), true); }
  bool stopped() const { return stops_.stopped(); }

 private:
  Detokenizer detokenizer_;
  StopStrings stops_;
};

}  // namespace ingot
