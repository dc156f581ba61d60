#pragma once

#include <csignal>
#include <memory>
#include <optional>
#include <string>

namespace ingot::cli {

// While one exists, Ctrl-C is noted and does not end the program.
class InterruptWatch {
 public:
  InterruptWatch();
  ~InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;

  static bool interrupted();

 private:
  struct sigaction previous_{};
};

// The user's messages from standard input: edited if that is a terminal, and otherwise one on each line.
class ChatInput {
 public:
  ChatInput();
  ~ChatInput();

  bool is_interactive() const { return editor_ != nullptr; }
  // Nothing at the end of the input. A line that ends in a backslash goes on in the next, as pasted lines do.
  std::optional<std::string> read();

 private:
  class Editor;

  std::optional<std::string> read_line(bool continues);

  std::unique_ptr<Editor> editor_;
};

}  // namespace ingot::cli
