#include "server/turnstile.h"

#include <algorithm>
#include <chrono>

namespace ingot::server {
namespace {

constexpr std::chrono::milliseconds kPatience{100};

}  // namespace

Turnstile::Ticket::Ticket(Turnstile& turnstile, int64_t client, std::function<void()> check)
    : turnstile_(turnstile), client_(client), check_(std::move(check)) {
  const std::lock_guard lock(turnstile_.mutex_);
  turnstile_.line_.push_back(this);
}

Turnstile::Ticket::~Ticket() {
  const std::lock_guard lock(turnstile_.mutex_);
  turnstile_.line_.remove(this);
  if (turnstile_.holder_ == this) turnstile_.call_next();
}

void Turnstile::Ticket::await_turn(double size) {
  check_();
  std::unique_lock lock(turnstile_.mutex_);
  size_ = size;
  is_waiting_ = true;
  if (turnstile_.holder_ == this || turnstile_.holder_ == nullptr) turnstile_.call_next();
  while (!called_.wait_for(lock, kPatience, [&] { return turnstile_.holder_ == this; })) check_();
}

void Turnstile::Ticket::end_turn() {
  const std::lock_guard lock(turnstile_.mutex_);
  if (turnstile_.holder_ == this) turnstile_.call_next();
}

bool Turnstile::Ticket::is_awaited_by_less_than(double size) const {
  const std::lock_guard lock(turnstile_.mutex_);
  return std::ranges::any_of(turnstile_.line_,
                             [&](const Ticket* other) { return other->is_waiting_ && other->size_ < size; });
}

void Turnstile::call_next() {
  Ticket *smallest = nullptr, *due = nullptr;
  for (Ticket* ticket : line_) {
    if (!ticket->is_waiting_) continue;
    if (smallest == nullptr || ticket->size_ < smallest->size_) smallest = ticket;
    if (due == nullptr || last_turns_[ticket->client_] < last_turns_[due->client_]) due = ticket;
  }
  Ticket* next = was_jumped_ ? due : smallest;
  was_jumped_ = next != due;
  holder_ = next;
  if (next == nullptr) return;
  last_turns_[next->client_] = ++turns_;
  next->is_waiting_ = false;
  next->called_.notify_one();
}

}  // namespace ingot::server
