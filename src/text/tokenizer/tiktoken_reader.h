// Byte strings in the order in which they merge, as the tiktoken library keeps them.
#pragma once

#include "text/tokenizer_spec.h"

namespace ingot {

// Puts `tokens` after the vocabulary that `spec` has, and sets the rules that tiktoken follows.
void add_ranked_tokens(const std::vector<std::string>& tokens, std::string_view pattern, TokenizerSpec& spec);

// Llama 3's tokenizer.model: a token in base64 and its rank on each line. The file holds neither the pattern
// nor the special tokens, so these are Llama 3's.
TokenizerSpec read_tiktoken(std::string_view text);

}  // namespace ingot
