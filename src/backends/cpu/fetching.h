#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "backends/cpu/kernels.h"

namespace ingot::cpu {

// Finds out how this machine reads weights fastest. Now and then, the products of a few tokens take turns
// among the ways, and are timed.
class FetchingChoice {
 public:
  FetchingChoice();

  Fetching best() const { return best_; }

  // Calls multiply(fetching), which reads so many bytes.
  void use(int64_t bytes, const auto& multiply) {
    const std::optional<size_t> way = next_trial(bytes);
    if (!way) return multiply(best_);
    const auto start = std::chrono::steady_clock::now();
    multiply(ways_[*way]);
    record(*way, bytes, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

 private:
  std::optional<size_t> next_trial(int64_t bytes);
  void record(size_t way, int64_t bytes, double seconds);

  std::vector<Fetching> ways_;
  Fetching best_;
  std::vector<double> costs_;  // seconds a byte, as [way][trial]
  int64_t products_ = 0;
};

}  // namespace ingot::cpu
