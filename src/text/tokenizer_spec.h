// What a tokenizer does, whichever file it came from. A reader fills this in and calls Tokenizer::build().
// Patterns are in Oniguruma's dialect, as in tokenizer.json.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/token.h"

namespace ingot {

// What SentencePiece does with spaces.
struct SpaceRules {
  static constexpr std::string_view kMark = "\u2581";
  bool prefix = true;   // put one before the text
  bool squeeze = true;  // drop those at either end, and all but the first of a run
  bool escape = true;   // write each as kMark
};

// The numbers of these enumerators are stored in files: add new ones at the end.

struct NormalizerStep {
  enum class Kind : uint8_t {
    kNfc,
    kNfd,
    kNfkc,
    kNfkd,
    kLowercase,
    kStripLeft,
    kStripRight,
    kPrepend,        // `content`
    kReplace,        // `pattern` by `content`
    kPrecompiled,    // `character_map`, as the tokenizers library applies it
    kSentencePiece,  // `character_map` outside the texts that are `kept`, and then `spaces`
    kSurround,       // each match of `pattern` with `content`
    kCount
  };
  Kind kind{};
  std::string pattern;
  std::string content;
  std::vector<char> character_map;
  std::vector<std::string> kept;
  SpaceRules spaces;
};

// Each step works on every piece that the step before it made.
struct PreTokenizerStep {
  enum class Kind : uint8_t {
    kSplit,          // at `pattern`
    kReplaceSpaces,  // by `content`
    kPrefixEach,     // put `content` before a piece that does not start with it
    kPrefixFirst,    // the same, at the start of the text only
    kByteLevel,      // spell each byte as GPT-2 does
    kCount
  };
  // What a split does with the matches.
  enum class Matches : uint8_t {
    kIsolated,
    kRemoved,
    kMergedWithPrevious,
    kMergedWithNext,
    kContiguous,
    kCount
  };
  Kind kind{};
  std::string pattern;
  Matches matches{};
  bool invert = false;  // whether the text between matches counts as the matches
  std::string content;
};

// Each step works on one token's spelling.
struct DecoderStep {
  enum class Kind : uint8_t {
    kByteLevel,
    kByteFallback,    // <0xNN> is that byte
    kReplace,         // `text` by `content`
    kReplaceInFirst,  // the same, in the first token of a text only
    kSpaceBetween,    // a space before every token but the first
    kCount
  };
  Kind kind{};
  std::string text;
  std::string content;
};

// A token that is found in the text before the rest is split. One without `content` is never found: it only
// marks a token of the vocabulary as special.
struct AddedToken {
  Token id = 0;
  std::string content;
  bool special = false;
  bool normalized = false;   // whether it is sought after normalization
  bool single_word = false;  // whether it must not touch a word character
  bool lstrip = false;       // whether it swallows the white space on its left
  bool rstrip = false;
  bool verbatim = false;  // whether `content` is in normal form already
};

struct ModelOptions {
  static constexpr double kUnknownPenalty = 10;  // how far `unknown_score` lies below any other

  bool ignore_merges = false;  // a piece that is in the vocabulary is one token
  bool byte_fallback = false;  // an unknown character is spelt with <0xNN> tokens
  Token unknown = -1;          // or else is this token; with -1 it is dropped
  bool fuse_unknown = false;
  // These two are for Unigram, which always fuses.
  double unknown_score = 0;
  bool single_precision = false;  // of the sums of scores
};

// WordPiece takes the longest token that fits, again and again. A word that it cannot spell is unknown.
struct WordPieceOptions {
  int32_t longest_word = 0;  // in characters; 0 for any other model
  std::string continuation;  // starts every token of a word but the first
};

// How two texts become one input, as a reranker takes them.
struct PairTemplate {
  static constexpr Token kFirst = -1, kSecond = -2;
  std::vector<Token> items;   // tokens and the two texts; without any, the texts are joined into one
  int32_t first_segment = 0;  // the items of type 0; the others have type 1
};

// Everything but the large tables.
struct TokenizerRules {
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  ModelOptions model;
  std::vector<Token> prefix;  // what EncodeOptions::add_special adds
  std::vector<Token> suffix;
  std::vector<DecoderStep> decoder;
  int32_t strip_leading_spaces = 0;  // how many to drop from the start of a decoded text
  WordPieceOptions word_piece;
  PairTemplate pair;
};

struct Merge {
  std::string left;
  std::string right;
  int32_t rank = 0;  // the lowest goes first, and of equals the leftmost in the text
};

struct TokenizerSpec {
  // Sixteen times the largest published vocabulary.
  static constexpr int32_t kMaxTokens = 1 << 22;

  std::vector<std::string> vocabulary;  // by id; empty where an id is unused
  std::vector<Merge> merges;
  TokenizerRules rules;
  std::vector<double>
      scores;  // by id, for Unigram in place of BPE; -infinity for a token that spells nothing

  // Makes the special tokens that are only marked be found in a text, as a chat template needs them to be.
  void find_special_tokens_in_text() {
    for (AddedToken& token : rules.added_tokens) {
      if (token.content.empty() && token.id < std::ssize(vocabulary)) token.content = vocabulary[token.id];
    }
  }
};

// The pattern that matches exactly `text`.
std::string literal_pattern(std::string_view text);

}  // namespace ingot
