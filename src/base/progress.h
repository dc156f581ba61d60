#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace ingot {

// Shows how far a long job has come: a bar with its rate when standard error is a terminal, and otherwise
// one notice at the start, so that logs stay readable.
class Progress {
 public:
  Progress(std::string label, uint64_t total_bytes);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // May be called from several threads at once.
  void advance(uint64_t bytes);

 private:
  using Clock = std::chrono::steady_clock;

  void draw(Clock::time_point now);

  std::string label_;
  uint64_t total_;
  bool on_terminal_;
  Clock::time_point started_ = Clock::now();

  std::mutex mutex_;
  uint64_t done_ = 0;
  Clock::time_point drawn_;
};

}  // namespace ingot
