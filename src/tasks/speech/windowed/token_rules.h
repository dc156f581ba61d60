#pragma once

#include "tasks/speech/windowed/settings.h"
#include "text/token_constraint.h"

namespace ingot::windowed {

// Keeps a window's tokens well formed. The settings outlive it.
class TokenRules final : public TokenConstraint {
 public:
  // A stretch that opens before `earliest_end`, in audio positions, must have text.
  TokenRules(const Settings& settings, bool timestamps, int64_t earliest_end = 0);

  const TokenSet& allowed() override;
  void accept(Token token) override {
    generated_.push_back(token);
    forbidden_.reset();
  }
  void forbid_next(Token token) { forbidden_ = token; }

 private:
  void keep_timestamps_in_order();

  const Settings& settings_;
  bool timestamps_;
  int64_t earliest_end_;
  TokenSet unsuppressed_;
  TokenSet allowed_;
  std::vector<Token> generated_;
  std::optional<Token> forbidden_;
};

}  // namespace ingot::windowed
