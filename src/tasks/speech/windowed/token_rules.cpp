#include "tasks/speech/windowed/token_rules.h"

namespace ingot::windowed {

TokenRules::TokenRules(const Settings& settings, bool timestamps, int64_t earliest_end)
    : settings_(settings),
      timestamps_(timestamps),
      earliest_end_(earliest_end),
      unsuppressed_(TokenSet::all(settings.vocabulary)) {
  for (const Token token : settings.suppressed) unsuppressed_.erase(token);
}

const TokenSet& TokenRules::allowed() {
  allowed_ = unsuppressed_;
  if (generated_.empty()) {
    for (const Token token : settings_.suppressed_first) allowed_.erase(token);
  }
  if (forbidden_) allowed_.erase(*forbidden_);
  if (timestamps_) keep_timestamps_in_order();
  return allowed_;
}

// Timestamps open and close each stretch of text, and never go back.
void TokenRules::keep_timestamps_in_order() {
  const SpecialTokens& ids = settings_.tokens;
  if (generated_.empty()) {
    allowed_.erase_between(0, ids.first_timestamp);
    allowed_.erase_between(ids.first_timestamp + settings_.latest_first_timestamp + 1, settings_.vocabulary);
    return;
  }
  const size_t count = generated_.size();
  const bool after_timestamp = ids.is_timestamp(generated_.back());
  const bool has_closed = after_timestamp && count > 1 && !ids.is_timestamp(generated_[count - 2]);
  if (has_closed) {
    allowed_.erase_between(0, ids.end);
  } else if (after_timestamp) {
    allowed_.erase_between(ids.first_timestamp, settings_.vocabulary);
  }
  // Here the model would leave the stretch that it has opened to the next window.
  if (after_timestamp && !has_closed && count > 1 && generated_.back() - ids.first_timestamp < earliest_end_)
    allowed_.erase(ids.end);
  // As times never go back, the greatest token is the latest. A segment may start where the last one ended.
  const Token latest = std::ranges::max(generated_);
  if (ids.is_timestamp(latest)) allowed_.erase_between(ids.first_timestamp, latest + (has_closed ? 0 : 1));
}

}  // namespace ingot::windowed
