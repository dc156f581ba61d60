#pragma once

#include "text/tokenizer.h"

namespace ingot {

// A SentencePiece model's pieces. It decodes as SentencePiece does; encoding skips the model's own
// normalization.
Tokenizer read_sentencepiece(Bytes model, const std::string& origin);

}  // namespace ingot
