#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/tokenizer/tables.h"

namespace ingot {

// Byte-pair encoding in O(n log n). It holds scratch space, so each thread needs its own.
class BpeEncoder {
 public:
  explicit BpeEncoder(const TokenizerTables& tables) : tables_(tables) {}

  // Appends the tokens of one piece.
  void encode(std::string_view piece, std::vector<Token>& tokens);

 private:
  // A node of a linked list. Its token becomes -1 when the symbol on its left absorbs it.
  struct Symbol {
    Token token;
    int32_t previous;
    int32_t next;
  };
  struct Candidate {
    int32_t rank;
    int32_t position;
    Token left;
    Token right;
    Token result;
  };

  void add_symbol(Token token);
  bool add_bytes(std::string_view character);
  void split_characters(std::string_view piece);
  void propose(int32_t position);
  void merge();

  const TokenizerTables& tables_;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

}  // namespace ingot
