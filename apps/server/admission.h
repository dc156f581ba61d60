#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace ingot::server {

// Bounds the work that one model has taken on, running and waiting together.
class Admission {
 public:
  // Gives its places back when the last copy goes.
  using Pass = std::shared_ptr<void>;

  explicit Admission(int64_t places) : places_(places) {}

  // Throws ApiError: 429 if the places are taken, and 400 if there never could be so many.
  Pass enter(int64_t count);
  int64_t places() const { return places_; }
  int64_t taken() const { return taken_; }

 private:
  int64_t places_;
  std::atomic<int64_t> taken_ = 0;
};

}  // namespace ingot::server
