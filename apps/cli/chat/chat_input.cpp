#include "cli/chat/chat_input.h"

#include <iostream>

#include "base/error.h"
#include "os/terminal.h"

namespace ingot::cli {

ChatInput::ChatInput() {
  if (!os::is_terminal(os::Stream::kInput)) return;
  editor_ = os::LineEditor::open();
  if (!editor_) fail("the line editor could not start. Pipe the messages in instead");
}

std::optional<std::string> ChatInput::read() {
  using enum os::LineEditor::Line::End;
  std::string message;
  for (;;) {
    const auto [end, line] = read_line(!message.empty());
    if (end == kInterrupted) {
      message.clear();
      continue;
    }
    if (end == kNoMoreInput) return message.empty() ? std::nullopt : std::optional(message);
    message += line;
    if (message.ends_with('\\')) {
      message.back() = '\n';
    } else if (editor_ && !message.empty() && !message.starts_with('/') && editor_->has_more()) {
      message += '\n';
    } else {
      return message;
    }
  }
}

os::LineEditor::Line ChatInput::read_line(bool continues) {
  if (editor_) return editor_->read(continues ? "... " : ">>> ");
  os::LineEditor::Line line;
  if (!std::getline(std::cin, line.text)) line.end = os::LineEditor::Line::End::kNoMoreInput;
  if (line.text.ends_with('\r')) line.text.pop_back();
  return line;
}

}  // namespace ingot::cli
