#pragma once

#include "model/model.h"

namespace ingot::cli {

// Shows one answer as it comes. Reasoning is dimmed on a terminal, and otherwise goes to standard error. No
// control character in the model's text reaches the terminal.
class AnswerPrinter {
 public:
  AnswerPrinter();

  void show(const AnswerPiece& piece);
  // Ends the line.
  void finish();

 private:
  void show_reasoning(const std::string& text) const;

  bool on_terminal_;
  bool dims_;
  bool in_reasoning_ = false;
  bool ends_in_newline_ = false;
};

}  // namespace ingot::cli
