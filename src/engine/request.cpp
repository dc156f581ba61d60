#include "engine/request.h"

#include <utility>

namespace ingot {

void ReplyChannel::push(ReplyToken token) {
  const std::lock_guard lock(mutex_);
  unread_.tokens.push_back(std::move(token));
  changed_.notify_all();
}

void ReplyChannel::close(Outcome outcome) {
  const std::lock_guard lock(mutex_);
  unread_.outcome = std::move(outcome);
  changed_.notify_all();
  closed_.notify_all();
}

ReplyUpdate ReplyChannel::take(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return !unread_.tokens.empty() || unread_.outcome; });
  return {std::exchange(unread_.tokens, {}), unread_.outcome};
}

ReplyUpdate ReplyChannel::take_all() {
  std::unique_lock lock(mutex_);
  closed_.wait(lock, [&] { return unread_.outcome.has_value(); });
  return {std::exchange(unread_.tokens, {}), unread_.outcome};
}

Generation Reply::finish() {
  const auto [tokens, outcome] = channel_->take_all();
  if (outcome->error) std::rethrow_exception(outcome->error);
  Generation whole{*outcome, {}, outcome->stop_token.log_probability};
  for (const ReplyToken& token : tokens) {
    whole.tokens.push_back(token.token);
    whole.log_probability += token.log_probability;
  }
  return whole;
}

}  // namespace ingot
