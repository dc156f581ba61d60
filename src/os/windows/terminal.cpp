#include "os/terminal.h"

#include "os/windows/calls.h"

namespace ingot::os {
namespace {

HANDLE handle_of(Stream stream) {
  return ::GetStdHandle(stream == Stream::kInput    ? STD_INPUT_HANDLE
                        : stream == Stream::kOutput ? STD_OUTPUT_HANDLE
                                                    : STD_ERROR_HANDLE);
}

}  // namespace

bool is_terminal(Stream stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of(stream), &mode) != FALSE;
}

bool is_pipe(Stream stream) { return ::GetFileType(handle_of(stream)) == FILE_TYPE_PIPE; }

int terminal_columns(Stream stream) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  return ::GetConsoleScreenBufferInfo(handle_of(stream), &screen)
             ? screen.srWindow.Right - screen.srWindow.Left + 1
             : 0;
}

}  // namespace ingot::os
