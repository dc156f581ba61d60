#pragma once

#include <atomic>
#include <span>

#include "text/token.h"

namespace ingot {

// Limits which tokens one answer may take, as a grammar does. One thread uses it at a time.
class TokenConstraint {
 public:
  virtual ~TokenConstraint() = default;

  // Whether the next mask() will be quick.
  virtual bool is_prepared() const { return true; }
  // Does the next mask()'s work, which needs no logits and may take seconds. Gives up once `unwanted` is set.
  virtual void prepare(const std::atomic<bool>& /*unwanted*/) {}
  // Sets the logit of every token that may not come next to -infinity. Tokens that end the answer count too.
  virtual void mask(std::span<float> logits) = 0;
  // Moves on past a token that mask() has just allowed.
  virtual void accept(Token token) = 0;
};

}  // namespace ingot
