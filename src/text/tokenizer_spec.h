// What a tokenizer does, whichever file it came from. A reader fills this in and calls Tokenizer::build().
// Patterns are in Oniguruma's dialect, as in tokenizer.json.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/token.h"

namespace ingot {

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
    kPrepend,      // `content`
    kReplace,      // `pattern` by `content`
    kUnsupported,  // `content` names it. Encoding is refused, but a speech model only decodes
    kCount
  };
  Kind kind{};
  std::string pattern;
  std::string content;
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
};

struct BpeOptions {
  bool ignore_merges = false;  // a piece that is in the vocabulary is one token
  bool byte_fallback = false;  // an unknown character is spelt with <0xNN> tokens
  Token unknown = -1;          // or else is this token; with -1 it is dropped
  bool fuse_unknown = false;
};

// Everything but the large tables.
struct TokenizerRules {
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  BpeOptions bpe;
  std::vector<Token> prefix;  // what EncodeOptions::add_special adds
  std::vector<Token> suffix;
  std::vector<DecoderStep> decoder;
  int32_t strip_leading_spaces = 0;  // how many to drop from the start of a decoded text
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
};

// The pattern that matches exactly `text`.
std::string literal_pattern(std::string_view text);

}  // namespace ingot
