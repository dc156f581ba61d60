#pragma once

#include <span>

#include "text/token.h"

namespace ingot {

// Limits which tokens one answer may take, as a grammar does. One thread uses it at a time.
class TokenConstraint {
 public:
  virtual ~TokenConstraint() = default;

  // Sets the logit of every token that may not come next to -infinity. Tokens that end the answer count too.
  virtual void mask(std::span<float> logits) = 0;
  // Moves on past a token that mask() has just allowed.
  virtual void accept(Token token) = 0;
};

}  // namespace ingot
