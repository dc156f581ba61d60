#include "compiler/readers/sentencepiece.h"

#include "base/numeric.h"
#include "compiler/readers/byte_cursor.h"
#include "compiler/readers/gguf.h"

namespace ingot {
namespace {

// Calls visit(field, number, bytes) for each field of a protocol buffer; a field has one or the other.
void for_each_field(Bytes message, std::string_view origin, auto visit) {
  for (ByteCursor in(message, origin); !in.at_end();) {
    const uint64_t tag = in.varint();
    switch (tag & 7) {
      case 0: visit(tag >> 3, in.varint(), Bytes()); break;
      case 1: visit(tag >> 3, in.number(8), Bytes()); break;
      case 2: visit(tag >> 3, 0, in.take(in.varint())); break;
      case 5: visit(tag >> 3, in.number(4), Bytes()); break;
      default: in.refuse_damaged();
    }
  }
}

}  // namespace

// GGUF holds the same three lists, so its reader does the rest.
Tokenizer read_sentencepiece(Bytes model, const std::string& origin) {
  enum PieceField : uint8_t { kSpelling = 1, kScore, kType };
  constexpr uint64_t kPieces = 1;
  constexpr int kNormal = 1;
  Json::Array spellings, scores, types;
  for_each_field(model, origin, [&](uint64_t field, uint64_t /*number*/, Bytes piece) {
    if (field != kPieces) return;
    spellings.emplace_back("");
    scores.emplace_back(0.0);
    types.emplace_back(kNormal);
    for_each_field(piece, origin, [&](uint64_t part, uint64_t number, Bytes text) {
      if (part == kSpelling) spellings.back() = as_text(text);
      if (part == kScore) scores.back() = double{std::bit_cast<float>(static_cast<uint32_t>(number))};
      if (part == kType) types.back() = number;
    });
  });
  const Json::Object lists{{"tokenizer.ggml.model", "llama"},
                           {"tokenizer.ggml.tokens", spellings},
                           {"tokenizer.ggml.scores", scores},
                           {"tokenizer.ggml.token_type", types}};
  TextSettings text = read_gguf_text(Config(lists, origin));
  if (!text.tokenizer) refuse("{}: its SentencePiece model is damaged. Download it again", origin);
  return *std::move(text.tokenizer);
}

}  // namespace ingot
