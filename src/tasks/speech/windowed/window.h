// The tokens of one window.
#pragma once

#include "tasks/speech/windowed/network.h"

namespace ingot::windowed {

struct WindowPrompt {
  std::span<const Token> hotwords;
  std::span<const Token> earlier;  // the text before the window, of which the end is used
  std::span<const Token> task;     // the start token, and those that follow it
  int64_t earliest_end = 0;        // as in TokenRules
};

struct WindowText {
  std::vector<Token> tokens;  // without the end token
  std::vector<float> log_probabilities;
  bool is_complete = false;  // false if the limit on tokens came first
  WindowReport report;
  bool is_repetitive = false;
  bool has_failed = false;  // every attempt looked wrong
  bool is_silence = false;  // no speech is likely, and the text is not
};

// The code of the likeliest of the model's languages, of which it must have some.
std::string detect_language(EncodedWindow& window, const Settings& settings);

// Decodes as the options say, and then without the earlier text at rising temperatures for as long as it
// looks wrong.
WindowText decode_window(EncodedWindow& window, const Settings& settings, const WindowPrompt& prompt,
                         const TranscribeOptions& options);

// The text tokens alone, and what they spell. Without a tokenizer they spell nothing.
std::vector<Token> text_tokens(std::span<const Token> tokens, const SpecialTokens& ids);
std::string spell(std::span<const Token> tokens, const SpecialTokens& ids, const Tokenizer* tokenizer);

}  // namespace ingot::windowed
