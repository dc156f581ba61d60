#pragma once

#include "tasks/speech/windowed/settings.h"
#include "text/token_constraint.h"

namespace ingot::windowed {

// Keeps a window's tokens well formed. The settings outlive it.
class TokenRules final : public TokenConstraint {
 public:
  TokenRules(const Settings& settings, bool timestamps);

  const TokenSet& allowed() override;
  void accept(Token token) override { generated_.push_back(token); }

 private:
  void keep_timestamps_in_order();

  const Settings& settings_;
  bool timestamps_;
  TokenSet unsuppressed_;
  TokenSet allowed_;
  std::vector<Token> generated_;
};

}  // namespace ingot::windowed
