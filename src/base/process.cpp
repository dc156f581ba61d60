#include "base/process.h"

#include <fcntl.h>
#include <unistd.h>

namespace ingot {

void reserve_standard_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);  // which takes the lowest free number
  }
}

ForkGuard::ForkGuard() : process_(::getpid()) {}

bool ForkGuard::has_forked() const { return ::getpid() != process_; }

}  // namespace ingot
