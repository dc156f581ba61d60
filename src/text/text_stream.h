#pragma once

#include <string>
#include <vector>

#include "text/tokenizer.h"

namespace ingot {

// Turns tokens into text as they are generated. Every piece is valid UTF-8, and the pieces together equal
// Tokenizer::decode() up to the first stop string, which is left out. `tokenizer` must outlive the stream.
class TextStream {
 public:
  explicit TextStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings = {});

  // The text that is now certain. Part of a character, or what may begin a stop string, is held back.
  std::string push(Token token);
  // Whatever is still held back.
  std::string finish();
  bool stopped() const { return stopped_; }

 private:
  std::string release(const std::string& text, bool last);

  Detokenizer detokenizer_;
  std::vector<std::string> stop_strings_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace ingot
