#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/line_editor.h"
#include "os/signals.h"

namespace ingot::cli {

using os::InterruptWatch;

// The user's messages from standard input: edited if that is a terminal, and otherwise one on each line.
class ChatInput {
 public:
  ChatInput();

  bool is_interactive() const { return editor_ != nullptr; }
  // Nothing at the end of the input. A line that ends in a backslash goes on in the next, as pasted lines do.
  std::optional<std::string> read();

 private:
  os::LineEditor::Line read_line(bool continues);

  std::unique_ptr<os::LineEditor> editor_;
};

}  // namespace ingot::cli
