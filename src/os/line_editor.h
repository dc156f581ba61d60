#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace ingot::os {

// Lines that the user types and edits at the terminal, with a history. While one exists, Ctrl-C does not end
// the program.
class LineEditor {
 public:
  struct Line {
    enum class End : uint8_t { kEntered, kInterrupted, kNoMoreInput };

    End end = End::kEntered;
    std::string text;  // in UTF-8, without the line end
  };

  // Null if it cannot start. Standard input is a terminal.
  static std::unique_ptr<LineEditor> open();
  virtual ~LineEditor() = default;

  virtual Line read(const char* prompt) = 0;
  // Whether more has been typed already, as when several lines are pasted.
  virtual bool has_more() const = 0;
};

}  // namespace ingot::os
