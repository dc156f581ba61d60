#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>

namespace ingot::server {

// Lets threads do long work one at a time, a piece each. Turns go alternately to the smallest work, so that
// it is soon done, and to the oldest of the client that has waited longest, so that all get on.
class Turnstile {
 public:
  // A place in the line, for one piece of work after another.
  class Ticket {
   public:
    // `check` is called while it waits, and may throw.
    Ticket(Turnstile& turnstile, int64_t client, std::function<void()> check);
    ~Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    // Ends its turn if it has one, and waits for the next. `size` is how much work it now expects to have
    // left.
    void await_turn(double size);
    // Lets others go on while it does something else.
    void end_turn();
    bool is_awaited_by_less_than(double size) const;

   private:
    friend class Turnstile;

    Turnstile& turnstile_;
    int64_t client_;
    std::function<void()> check_;
    double size_ = 0;
    bool is_waiting_ = false;
    std::condition_variable called_;
  };

 private:
  void call_next();

  std::mutex mutex_;         // for the members below, and those of the tickets
  std::list<Ticket*> line_;  // the oldest first
  const Ticket* holder_ = nullptr;
  bool was_jumped_ = false;  // the last turn went to small work ahead of its time
  int64_t turns_ = 0;
  std::map<int64_t, int64_t> last_turns_;  // by client
};

}  // namespace ingot::server
