#include "text/tokenizer/bpe.h"

#include <algorithm>

#include "base/error.h"
#include "text/unicode.h"

namespace ingot {
namespace {

constexpr auto kGoesLater = [](const auto& a, const auto& b) {
  return a.rank != b.rank ? a.rank > b.rank : a.position > b.position;
};

}  // namespace

void BpeEncoder::encode(std::string_view piece, std::vector<Token>& tokens) {
  if (const Token whole = tables_.rules.model.ignore_merges ? tables_.vocabulary.find(piece) : -1;
      whole >= 0) {
    tokens.push_back(whole);
    return;
  }
  if (piece.size() >= INT32_MAX) refuse("the text has a word of {} bytes. Shorten it", piece.size());
  split_characters(piece);
  merge();
  for (const Symbol& symbol : symbols_) {
    if (symbol.token >= 0) tokens.push_back(symbol.token);
  }
}

void BpeEncoder::add_symbol(Token token) {
  const auto position = static_cast<int32_t>(symbols_.size());
  symbols_.push_back({token, position - 1, position + 1});
}

bool BpeEncoder::add_bytes(std::string_view character) {
  const std::vector<Token> bytes = tables_.vocabulary.find_bytes(character);
  for (const Token token : bytes) add_symbol(token);
  return !bytes.empty();
}

void BpeEncoder::split_characters(std::string_view piece) {
  const ModelOptions& options = tables_.rules.model;
  symbols_.clear();
  bool after_unknown = false;
  for (size_t at = 0; at < piece.size();) {
    const std::string_view character = piece.substr(at, unicode::next(piece, at) - at);
    at += character.size();
    const Token token = tables_.vocabulary.find(character);
    if (token >= 0) add_symbol(token);
    const bool unknown = token < 0 && !(options.byte_fallback && add_bytes(character));
    if (unknown && options.unknown >= 0 && !(options.fuse_unknown && after_unknown))
      add_symbol(options.unknown);
    after_unknown = unknown;
  }
}

void BpeEncoder::propose(int32_t position) {
  if (position < 0 || symbols_[position].next == std::ssize(symbols_)) return;
  const Token left = symbols_[position].token;
  const Token right = symbols_[symbols_[position].next].token;
  if (const MergeTable::Entry* entry = tables_.merges.find(left, right)) {
    heap_.push_back({entry->rank, position, left, right, entry->result});
    std::ranges::push_heap(heap_, kGoesLater);
  }
}

void BpeEncoder::merge() {
  const auto end = static_cast<int32_t>(symbols_.size());
  for (int32_t position = 0; position < end; ++position) propose(position);
  while (!heap_.empty()) {
    std::ranges::pop_heap(heap_, kGoesLater);
    const Candidate best = heap_.back();
    heap_.pop_back();
    Symbol& left = symbols_[best.position];
    // An earlier merge may have taken either half.
    if (left.token != best.left || left.next == end || symbols_[left.next].token != best.right) continue;
    Symbol& right = symbols_[left.next];
    left.token = best.result;
    left.next = right.next;
    right.token = -1;
    if (left.next != end) symbols_[left.next].previous = best.position;
    propose(left.previous);
    propose(best.position);
  }
}

}  // namespace ingot
