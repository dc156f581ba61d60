// BERT's tokenizer.
#pragma once

#include <optional>

#include "text/tokenizer/limits.h"
#include "text/tokenizer/tables.h"

namespace ingot {

// Appends the tokens of one word.
void encode_word_pieces(const TokenizerTables& tables, std::string_view word, std::vector<Token>& tokens,
                        Allowance& allowance);

struct BertNormalization {
  bool cleans = true;
  bool parts_chinese = true;
  std::optional<bool> strips_accents;  // by default, if it lowers
  bool lowers = true;
};

std::vector<NormalizerStep> bert_normalizer(const BertNormalization& how);
PreTokenizerStep bert_pre_tokenizer();
std::vector<DecoderStep> word_piece_decoder(const std::string& continuation, bool cleans_up);

}  // namespace ingot
