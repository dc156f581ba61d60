#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

#include "base/strings.h"

namespace ingot {

// Shows how far a long job has come: a bar with its rate when standard error is a terminal, and otherwise
// one notice at the start, so that logs stay readable.
class Progress {
 public:
  // Spells an amount of work.
  using Unit = std::string (*)(uint64_t);

  Progress(std::string label, uint64_t total, Unit unit = human_bytes);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // May be called from several threads at once.
  void advance(uint64_t amount);
  // Takes the bar off the terminal while `write` puts whole lines there.
  void interject(const std::function<void()>& write);

 private:
  using Clock = std::chrono::steady_clock;

  void draw(Clock::time_point now);

  std::string label_;
  uint64_t total_;
  Unit unit_;
  bool on_terminal_;
  Clock::time_point started_ = Clock::now();

  std::mutex mutex_;
  uint64_t done_ = 0;
  Clock::time_point drawn_;
};

}  // namespace ingot
