#pragma once

#include <atomic>

#include "text/token_set.h"

namespace ingot {

// Limits which tokens one answer may take, as a grammar does. One thread uses it at a time.
class TokenConstraint {
 public:
  virtual ~TokenConstraint() = default;

  // Whether the next allowed() will be quick.
  virtual bool is_prepared() const { return true; }
  // Does the next allowed()'s work, which needs no logits and may take seconds. Gives up once `unwanted` is
  // set.
  virtual void prepare(const std::atomic<bool>& /*unwanted*/) {}
  // The tokens that may come next, those that end the answer among them. Valid until the next call.
  virtual const TokenSet& allowed() = 0;
  // Moves on past a token that allowed() has just allowed.
  virtual void accept(Token token) = 0;
};

}  // namespace ingot
