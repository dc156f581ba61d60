#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "audio/byte_stream.h"

namespace ingot::audio {

// A program that reads a file and writes to a pipe. It inherits no other descriptor, and has a process group
// of its own, which a Ctrl-C at the terminal does not reach. It ends with this object, or at its next write
// if Ingot is killed.
class Process {
 public:
  // Null if the program is not on the PATH.
  static std::unique_ptr<Process> start(std::vector<std::string> command, const Descriptor& input);
  Process(pid_t id, Descriptor output, Descriptor log)
      : id_(id), output_(std::move(output)), log_(std::move(log)) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Its standard output, which can be taken once.
  Descriptor take_output() { return std::move(output_); }
  // Its exit status, or nothing if a signal ended it.
  std::optional<int> wait();
  // Its standard error, once it has ended.
  Descriptor log() const { return log_.from_start(); }

 private:
  pid_t id_;  // 0 once it has ended
  int status_ = 0;
  Descriptor output_;
  Descriptor log_;
};

}  // namespace ingot::audio
