// What transformers' tokenizer classes for encoders decide, whatever a tokenizer.json says.
#pragma once

#include "compiler/readers/config.h"
#include "text/tokenizer_file.h"

namespace ingot {

inline constexpr std::string_view kWordPieceFile = "vocab.txt";

// `family` is the class, such as "Bert", and `keys` are those of tokenizer_config.json.
TokenizerFile read_word_piece_file(const Path& file, std::string_view family, const Config& keys);
void apply_encoder_class(std::string_view family, const Config& keys, TokenizerRules& rules);

}  // namespace ingot
