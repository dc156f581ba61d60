#include "os/terminal.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ingot::os {
namespace {

int descriptor_of(Stream stream) {
  return stream == Stream::kInput ? STDIN_FILENO : stream == Stream::kOutput ? STDOUT_FILENO : STDERR_FILENO;
}

}  // namespace

bool is_terminal(Stream stream) { return ::isatty(descriptor_of(stream)) != 0; }

bool is_pipe(Stream stream) {
  struct stat status{};
  return ::fstat(descriptor_of(stream), &status) == 0 && S_ISFIFO(status.st_mode);
}

int terminal_columns(Stream stream) {
  winsize size{};
  return ::ioctl(descriptor_of(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace ingot::os
