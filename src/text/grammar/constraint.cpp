#include "text/grammar/constraint.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"

namespace ingot::grammar {
namespace {

// Each cache then stays under 10 MB, with a vocabulary of 150,000.
constexpr size_t kMaxSteps = 1'000'000;
constexpr size_t kMaxMasks = 256;

}  // namespace

GrammarConstraint::GrammarConstraint(std::shared_ptr<const Grammar> grammar,
                                     std::shared_ptr<const TokenTrie> trie)
    : grammar_(std::move(grammar)), trie_(std::move(trie)), matcher_(*grammar_), state_(matcher_.start()) {}

void GrammarConstraint::mask(std::span<float> logits) {
  TokenSet& allowed = masks_[state_];
  if (allowed.empty()) allowed = trie_->allowed(matcher_, state_);
  if (std::ranges::all_of(allowed, std::logical_not()))
    refuse("the vocabulary has no token that continues the answer as the schema demands. Use another model");
  for (size_t first = 0; first < logits.size(); first += 64) {
    const std::span<float> block = logits.subspan(first, std::min<size_t>(64, logits.size() - first));
    const uint64_t bits = first / 64 < allowed.size() ? allowed[first / 64] : 0;
    if (bits == 0) {
      std::ranges::fill(block, -INFINITY);
      continue;
    }
    for (uint64_t banned = ~bits; banned != 0; banned &= banned - 1) {
      if (const size_t at = std::countr_zero(banned); at < block.size()) block[at] = -INFINITY;
    }
  }
}

void GrammarConstraint::accept(Token token) {
  state_ = matcher_.next(state_, trie_->tokenizer().token_bytes(token));
  INGOT_ASSERT(state_ != Matcher::kRejected);
  if (matcher_.steps() > kept_steps_ + kMaxSteps || masks_.size() > kMaxMasks) {
    state_ = matcher_.keep_only(state_);
    kept_steps_ = matcher_.steps();
    masks_.clear();
  }
}

}  // namespace ingot::grammar
