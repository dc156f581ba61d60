#include "cli/render/chat_printer.h"

#include <unistd.h>

#include <cstdio>

#include "base/strings.h"
#include "cli/render/output.h"

namespace ingot::cli {
namespace {

// Control characters become their pictures, such as U+241B for escape. `text` is valid UTF-8.
std::string harmless(std::string_view text) {
  constexpr char32_t kFirstPicture = 0x2400, kDeletePicture = 0x2421, kReplacement = 0xFFFD;
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte == '\r') continue;
    if (byte < ' ' && byte != '\n' && byte != '\t') {
      append_utf8(shown, kFirstPicture + byte);
    } else if (byte == 0x7F) {
      append_utf8(shown, kDeletePicture);
    } else if (byte == 0xC2 && static_cast<uint8_t>(text[i + 1]) < 0xA0) {
      // U+0080 to U+009F have no pictures.
      append_utf8(shown, kReplacement);
      ++i;
    } else {
      shown += text[i];
    }
  }
  return shown;
}

}  // namespace

AnswerPrinter::AnswerPrinter()
    : on_terminal_(isatty(STDOUT_FILENO) != 0),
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
