#include "os/signals.h"

#include <atomic>
#include <csignal>

namespace ingot::os {
namespace {

std::atomic<bool> saw_stop = false;
std::atomic<bool> catches_termination = false;
std::atomic<bool> saw_interrupt = false;

// Returns what was done before.
struct sigaction handle(int signal, void (*handler)(int)) {
  struct sigaction action{}, previous{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;  // or it would fail a write that waits for a slow terminal
  ::sigaction(signal, &action, &previous);
  return previous;
}

void on_stop(int /*signal*/) {
  saw_stop = true;
  handle(SIGINT, SIG_DFL);
  if (catches_termination) handle(SIGTERM, SIG_DFL);
}

}  // namespace

void catch_stop_signals(StopSignals signals) {
  catches_termination = signals == StopSignals::kAll;
  handle(SIGINT, on_stop);
  if (catches_termination) handle(SIGTERM, on_stop);
}

bool stop_requested() { return saw_stop; }

struct InterruptWatch::Previous {
  struct sigaction action;
};

InterruptWatch::InterruptWatch() : previous_(std::make_unique<Previous>()) {
  saw_interrupt = false;
  previous_->action = handle(SIGINT, [](int) { saw_interrupt = true; });
}

InterruptWatch::~InterruptWatch() { ::sigaction(SIGINT, &previous_->action, nullptr); }

bool InterruptWatch::interrupted() { return saw_interrupt; }

}  // namespace ingot::os
