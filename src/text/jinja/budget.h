// Templates come from strangers, so a rendering may use only so much time, memory and stack. The limits are
// far above what a conversation of a million tokens needs. The accounts are kept per thread.
#pragma once

#include <cstddef>

namespace ingot::jinja {

// Call before each rendering.
void reset_steps();
void spend_steps(size_t steps);
// For reading or copying a string.
inline void spend_bytes(size_t bytes) { spend_steps(1 + (bytes / 32)); }

// Refuses a string that has grown, or would grow, too long.
void check_string_size(size_t size);

// Counts memory as in use while it lives.
class Reservation {
 public:
  explicit Reservation(size_t bytes = 0) { grow(bytes); }
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  void grow(size_t bytes);

 private:
  size_t bytes_ = 0;
};

// Counts one level of recursion while it lives. A function with a large frame gives a greater `weight`.
class Descent {
 public:
  explicit Descent(int weight = 1);
  ~Descent();
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;

 private:
  int weight_;
};

}  // namespace ingot::jinja
