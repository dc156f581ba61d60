#include "cli/render/chat_printer.h"

#include <cstdio>

#include "base/strings.h"
#include "cli/render/output.h"
#include "model/inputs.h"
#include "os/terminal.h"

namespace ingot::cli {
namespace {

// Control characters become their pictures, such as U+241B for escape. `text` is valid UTF-8.
std::string harmless(std::string_view text) {
  constexpr char32_t kFirstPicture = 0x2400, kDeletePicture = 0x2421, kReplacement = 0xFFFD;
  std::string shown;
  for (size_t at = 0; at < text.size(); at = unicode::next(text, at)) {
    const char32_t c = unicode::code_point_at(text, at);
    if (c == '\r') continue;
    if (c < ' ' && c != '\n' && c != '\t') {
      append_utf8(shown, kFirstPicture + c);
    } else if (c == 0x7F) {
      append_utf8(shown, kDeletePicture);
    } else {
      append_utf8(shown, c >= 0x80 && c < 0xA0 ? kReplacement : c);  // those controls have no pictures
    }
  }
  return shown;
}

}  // namespace

AnswerPrinter::AnswerPrinter()
    : on_terminal_(os::is_terminal(os::Stream::kOutput)),
      dims_(on_terminal_ && !environment("NO_COLOR") && environment("TERM") != "dumb") {}

void AnswerPrinter::show(const AnswerPiece& piece) {
  if (!piece.reasoning.empty()) {
    show_reasoning((in_reasoning_ || dims_ ? "" : "Thinking: ") + harmless(piece.reasoning));
    in_reasoning_ = true;
  }
  if (piece.content.empty()) return;
  if (in_reasoning_) show_reasoning("\n\n");
  in_reasoning_ = false;
  print(harmless(piece.content));
  ends_in_newline_ = piece.content.ends_with('\n');
}

void AnswerPrinter::finish() {
  if (in_reasoning_ && !on_terminal_) show_reasoning("\n");
  if (!ends_in_newline_) print("\n");
}

void AnswerPrinter::show_reasoning(const std::string& text) const {
  if (on_terminal_) {
    print(dims_ ? str("\033[2m{}\033[0m", text) : text);
  } else {
    std::fputs(text.c_str(), stderr);
  }
}

}  // namespace ingot::cli
