// Being asked to stop.
#pragma once

#include <cstdint>
#include <memory>

namespace ingot::os {

enum class StopSignals : uint8_t {
  kInterrupt,  // Ctrl-C
  kAll,        // and the system's request to end, as a service gets it
};

// From now on the first of these signals only sets stop_requested(). A second one ends the program.
void catch_stop_signals(StopSignals signals);
bool stop_requested();

// While one exists, Ctrl-C is noted, however often it comes, and does not end the program.
class InterruptWatch {
 public:
  InterruptWatch();
  ~InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;

  // Since the newest watch was made.
  static bool interrupted();

 private:
  struct Previous;
  std::unique_ptr<Previous> previous_;
};

}  // namespace ingot::os
