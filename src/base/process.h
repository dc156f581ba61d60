// What the process inherits from whoever started it.
#pragma once

#include <cstdint>

namespace ingot {

// Opens the null device in place of a closed standard stream. The next file to be opened would take its
// number, and what is printed would land inside that file.
void reserve_standard_streams();

// Remembers the process that made it. The child of a fork has copies of objects, but not their threads.
class ForkGuard {
 public:
  ForkGuard();

  bool has_forked() const;

 private:
  int64_t process_;
};

}  // namespace ingot
