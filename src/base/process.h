// What the process inherits from whoever started it.
#pragma once

#include "os/process.h"

namespace ingot {

using os::reserve_standard_streams;

// Remembers the process that made it. The child of a fork has copies of objects, but not their threads.
class ForkGuard {
 public:
  bool has_forked() const { return os::process_id() != process_; }

 private:
  int64_t process_ = os::process_id();
};

}  // namespace ingot
