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
}

ReplyUpdate ReplyChannel::take(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return !unread_.tokens.empty() || unread_.outcome; });
  return {std::exchange(unread_.tokens, {}), unread_.outcome};
}

}  // namespace ingot
