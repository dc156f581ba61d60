#include "text/tokenizer/sentencepiece_reader.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/byte_cursor.h"
#include "base/strings.h"
#include "text/tokenizer/implied_merges.h"

namespace ingot {
namespace {

using Piece = SentencePieceModel::Piece;
using enum SentencePieceModel::Type;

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

Piece read_piece(Bytes message, std::string_view origin) {
  enum Field : uint8_t { kSpelling = 1, kScore, kType };
  Piece piece;
  for_each_field(message, origin, [&](uint64_t field, uint64_t number, Bytes text) {
    if (field == kSpelling) piece.spelling = as_text(text);
    if (field == kScore) piece.score = std::bit_cast<float>(static_cast<uint32_t>(number));
    if (field == kType) piece.type = static_cast<SentencePieceModel::Type>(number);
  });
  if (!std::isfinite(piece.score) || find_invalid_utf8(piece.spelling) != std::string_view::npos)
    ByteCursor(message, origin).refuse_damaged();
  return piece;
}

void read_trainer(Bytes message, std::string_view origin, SentencePieceModel& model) {
  enum Field : uint8_t { kModelType = 3, kSpaceAsSuffix = 24, kByteFallback = 35, kBos = 46, kEos = 47 };
  enum ModelType : uint8_t { kUnigram = 1, kBpe };
  for_each_field(message, origin, [&](uint64_t field, uint64_t number, Bytes text) {
    if (field == kModelType && number != kUnigram && number != kBpe)
      refuse("{}: is a SentencePiece model of words or characters. Use one of BPE or Unigram", origin);
    if (field == kSpaceAsSuffix && number != 0)
      refuse("{}: treat_whitespace_as_suffix is not supported. Use the model's tokenizer.json", origin);
    if (field == kModelType) model.is_unigram = number == kUnigram;
    if (field == kByteFallback) model.byte_fallback = number != 0;
    if (field == kBos) model.bos = as_text(text);
    if (field == kEos) model.eos = as_text(text);
  });
}

void read_normalizer(Bytes message, std::string_view origin, SentencePieceModel& model) {
  enum Field : uint8_t { kCharacterMap = 2, kDummyPrefix, kRemoveExtraSpaces, kEscapeSpaces };
  for_each_field(message, origin, [&](uint64_t field, uint64_t number, Bytes map) {
    if (field == kCharacterMap) model.character_map.assign(as_text(map).begin(), as_text(map).end());
    if (field == kDummyPrefix) model.spaces.prefix = number != 0;
    if (field == kRemoveExtraSpaces) model.spaces.squeeze = number != 0;
    if (field == kEscapeSpaces) model.spaces.escape = number != 0;
  });
}

// The piece with the best score is made first.
std::vector<Merge> merges_of(std::vector<Piece> pieces) {
  std::erase_if(pieces, [](const Piece& piece) { return piece.type != kNormal; });
  std::ranges::sort(pieces, std::greater(), &Piece::score);
  std::vector<RankedToken> ranked;
  int32_t rank = 0;
  for (int32_t index = 0; index < std::ssize(pieces); ++index) {
    if (pieces[index].score != pieces[rank].score) rank = index;
    ranked.push_back({pieces[index].spelling, rank});
  }
  return implied_merges(ranked);
}

void set_unigram_scores(const std::vector<Piece>& pieces, TokenizerSpec& spec) {
  float least = std::numeric_limits<float>::max();
  float greatest = std::numeric_limits<float>::min();
  for (const Piece& piece : pieces) {
    if (piece.type != kNormal) continue;
    least = std::min(least, piece.score);
    greatest = std::max(greatest, piece.score);
  }
  for (const Piece& piece : pieces) {
    const double favoured = static_cast<float>(piece.spelling.size()) * greatest - 0.1;
    spec.scores.push_back(piece.type == kNormal        ? piece.score
                          : piece.type == kUserDefined ? favoured
                                                       : -HUGE_VAL);
  }
  spec.rules.model.unknown_score = least - static_cast<float>(ModelOptions::kUnknownPenalty);
  spec.rules.model.single_precision = true;
}

}  // namespace

// The first field is a piece. A text may start with that byte too, but has no control characters.
bool is_sentencepiece(Bytes contents) {
  const std::string_view start = as_text(contents).substr(0, 256);
  return start.starts_with('\n') &&
         std::ranges::any_of(start, [](char c) { return c > 0 && c < ' ' && (c < '\t' || c > '\r'); });
}

SentencePieceModel read_sentencepiece(Bytes contents, std::string_view origin) {
  enum Field : uint8_t { kPiece = 1, kTrainer, kNormalizer };
  SentencePieceModel model;
  bool is_complete = false;
  for_each_field(contents, origin, [&](uint64_t field, uint64_t /*number*/, Bytes message) {
    if (field == kPiece) model.pieces.push_back(read_piece(message, origin));
    if (field == kTrainer) read_trainer(message, origin, model);
    if (field == kNormalizer) read_normalizer(message, origin, model);
    is_complete |= field == kNormalizer;
  });
  if (!is_complete) ByteCursor(contents, origin).refuse_damaged();
  if (!model.is_unigram && std::ranges::count(model.pieces, kUnused, &Piece::type) > 0)
    refuse("{}: some of its pieces are switched off. Use the model as it was trained", origin);
  return model;
}

TokenizerSpec to_spec(const SentencePieceModel& model) {
  TokenizerSpec spec;
  TokenizerRules& rules = spec.rules;
  NormalizerStep normalizer{.kind = NormalizerStep::Kind::kSentencePiece,
                            .character_map = model.character_map,
                            .spaces = model.spaces};
  rules.model = {.byte_fallback = model.byte_fallback, .fuse_unknown = true};
  for (const Piece& piece : model.pieces) {
    const auto id = static_cast<Token>(spec.vocabulary.size());
    spec.vocabulary.push_back(piece.spelling);
    if (piece.type == kUnknown) rules.model.unknown = id;
    if (piece.type == kUnknown || piece.type == kControl)
      rules.added_tokens.push_back({.id = id, .special = true});
    if (piece.type != kUserDefined) continue;
    normalizer.kept.push_back(piece.spelling);
    if (!model.is_unigram)
      rules.added_tokens.push_back(
          {.id = id, .content = piece.spelling, .normalized = true, .verbatim = true});
  }
  if (model.is_unigram) {
    set_unigram_scores(model.pieces, spec);
  } else {
    spec.merges = merges_of(model.pieces);
  }
  rules.normalizer = {std::move(normalizer)};
  rules.decoder = {{DecoderStep::Kind::kReplace, std::string(SpaceRules::kMark), " "},
                   {DecoderStep::Kind::kByteFallback}};
  rules.strip_leading_spaces = model.spaces.prefix || model.spaces.squeeze ? 1 : 0;
  return spec;
}

}  // namespace ingot
