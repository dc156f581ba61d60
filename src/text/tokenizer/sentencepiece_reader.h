#pragma once

#include "base/file.h"
#include "text/tokenizer_spec.h"

namespace ingot {

// What a SentencePiece .model file holds. GGUF files hold a part of it.
struct SentencePieceModel {
  enum class Type : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };
  struct Piece {
    std::string spelling;
    float score = 0;
    Type type = Type::kNormal;
  };

  std::vector<Piece> pieces;
  bool is_unigram = true;  // or else BPE
  bool byte_fallback = false;
  std::vector<char> character_map;
  SpaceRules spaces;
  std::string bos = "<s>";
  std::string eos = "</s>";
};

bool is_sentencepiece(Bytes contents);
SentencePieceModel read_sentencepiece(Bytes contents, std::string_view origin);

// Encodes as the sentencepiece library does, which takes the spelling of a control token for text.
TokenizerSpec to_spec(const SentencePieceModel& model);

}  // namespace ingot
