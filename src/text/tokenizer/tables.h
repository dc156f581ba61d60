// The large parts of a tokenizer, as flat arrays that load with one copy each. is_sound() checks what
// look-ups rely on to stay in bounds and to end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer_spec.h"

namespace ingot {

struct StringTable {
  std::vector<uint32_t> offsets = {0};
  std::vector<char> bytes;

  int32_t size() const { return static_cast<int32_t>(offsets.size() - 1); }
  std::string_view operator[](Token id) const {
    return {bytes.data() + offsets[id], offsets[id + 1] - offsets[id]};
  }
  void add(std::string_view text);
  size_t longest() const;
  bool is_sound() const;
};

struct Vocabulary {
  StringTable spellings;
  std::vector<Token> slots;  // a hash table with linear probing; -1 where free

  static Vocabulary build(const std::vector<std::string>& spellings);
  // -1 if there is no such token.
  Token find(std::string_view spelling) const { return slots[slot_of(spelling)]; }
  // The <0xNN> tokens that spell `text`; none if one is missing.
  std::vector<Token> find_bytes(std::string_view text) const;
  size_t slot_of(std::string_view spelling) const;
  bool is_sound() const;
};

struct MergeTable {
  struct Entry {
    Token right;
    int32_t rank;
    Token result;
  };
  std::vector<uint32_t> offsets;  // where the entries of each left token start
  std::vector<Entry> entries;     // sorted by left token, then right

  // Refuses a merge whose parts or result are not in the vocabulary.
  static MergeTable build(const std::vector<Merge>& merges, const Vocabulary& vocabulary);
  const Entry* find(Token left, Token right) const;
  bool is_sound(int32_t vocabulary_size) const;
};

// All that is stored in a file.
struct TokenizerTables {
  TokenizerRules rules;
  Vocabulary vocabulary;  // without the added tokens
  MergeTable merges;
  StringTable token_bytes;     // with them
  std::vector<double> scores;  // empty for BPE
};

std::string write_tables(const TokenizerTables& tables);
// Checks the encoding only.
TokenizerTables read_tables(std::string_view bytes);

}  // namespace ingot
