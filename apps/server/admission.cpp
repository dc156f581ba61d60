#include "server/admission.h"

#include "server/api_error.h"

namespace ingot::server {

Admission::Pass Admission::enter(int64_t count) {
  if (count > places_)
    refuse("the request asks for {} answers, and the batch and the queue hold {}. Ask for fewer", count,
           places_);
  int64_t taken = taken_;
  do {
    if (taken + count > places_) {
      throw ApiError(429,
                     str("the queue is full: {} of its {} places are taken. Try again shortly, or start the "
                         "server with a higher --max-queue",
                         taken, places_),
                     "queue_full");
    }
  } while (!taken_.compare_exchange_weak(taken, taken + count));
  return {this, [count](Admission* admission) { admission->taken_ -= count; }};
}

}  // namespace ingot::server
