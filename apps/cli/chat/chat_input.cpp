#include "cli/chat/chat_input.h"

#include <histedit.h>
#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <iostream>

#include "base/error.h"

namespace ingot::cli {
namespace {

constexpr int kHistoryLines = 1000;

std::atomic<bool> saw_interrupt = false;

// libedit drops every character that the locale lacks, and messages are UTF-8 whatever the locale says.
void use_utf8_locale() {
  for (const char* name : {"", "C.UTF-8", "en_US.UTF-8"}) {
    if (std::setlocale(LC_CTYPE, name) != nullptr && std::string_view(nl_langinfo(CODESET)) == "UTF-8")
      return;
  }
}

bool more_is_waiting() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 0) > 0 && input.revents == POLLIN;
}

unsigned char drop_line(EditLine* /*line*/, int /*key*/) {
  saw_interrupt = true;
  return CC_EOF;
}

}  // namespace

InterruptWatch::InterruptWatch() {
  saw_interrupt = false;
  struct sigaction action{};
  action.sa_handler = [](int) { saw_interrupt = true; };
  action.sa_flags = SA_RESTART;  // or it would fail a write that waits for a slow terminal
  sigaction(SIGINT, &action, &previous_);
}

InterruptWatch::~InterruptWatch() { sigaction(SIGINT, &previous_, nullptr); }

bool InterruptWatch::interrupted() { return saw_interrupt; }

class ChatInput::Editor {
 public:
  Editor() : screen_(isatty(STDOUT_FILENO) != 0 ? stdout : stderr) {
    use_utf8_locale();
    line_.reset(el_init("ingot", stdin, screen_, stderr));
    if (!line_ || !history_) fail("the line editor could not start. Pipe the messages in instead");
    history(history_.get(), &event_, H_SETSIZE, kHistoryLines);
    history(history_.get(), &event_, H_SETUNIQUE, 1);
    el_set(line_.get(), EL_EDITOR, "emacs");
    el_set(line_.get(), EL_SIGNAL, 1);
    el_set(line_.get(), EL_HIST, history, history_.get());
    el_set(line_.get(), EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(line_.get(), EL_BIND, "\033[3~", "ed-delete-next-char", nullptr);
    el_source(line_.get(), nullptr);  // which may reset the keys
    // While a line is edited, Ctrl-C is a key. As a signal, it would be missed between two reads.
    el_set(line_.get(), EL_SETTY, "-d", "intr=", "-intr", nullptr);  // now, and after any stty
    el_set(line_.get(), EL_ADDFN, "drop-line", "Start the message again", drop_line);
    el_set(line_.get(), EL_BIND, "^C", "drop-line", nullptr);
    el_set(line_.get(), EL_BIND, "-a", "^C", "drop-line", nullptr);  // in vi's command mode
  }

  // Nothing after Ctrl-C or Ctrl-D.
  std::optional<std::string> read(bool continues) {
    using Prompt = const char* (*)(EditLine*);
    const Prompt first = [](EditLine*) { return ">>> "; };
    const Prompt further = [](EditLine*) { return "... "; };
    el_set(line_.get(), EL_PROMPT, continues ? further : first);
    int count = 0;
    const char* typed = el_gets(line_.get(), &count);
    if (typed == nullptr || count <= 0) {
      std::fputs("\n", screen_);
      return std::nullopt;
    }
    std::string text = typed;
    if (text.ends_with('\n')) text.pop_back();
    if (!text.empty()) history(history_.get(), &event_, H_ENTER, text.c_str());
    return text;
  }

 private:
  InterruptWatch between_reads_;
  FILE* screen_;
  std::unique_ptr<::History, decltype(&history_end)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> line_{nullptr, el_end};
  HistEvent event_{};
};

ChatInput::ChatInput() : editor_(isatty(STDIN_FILENO) != 0 ? std::make_unique<Editor>() : nullptr) {}

ChatInput::~ChatInput() = default;

std::optional<std::string> ChatInput::read() {
  std::string message;
  for (;;) {
    saw_interrupt = false;
    const std::optional<std::string> line = read_line(!message.empty());
    if (!line && saw_interrupt) {
      message.clear();
      continue;
    }
    if (!line) return message.empty() ? std::nullopt : std::optional(message);
    message += *line;
    if (message.ends_with('\\')) {
      message.back() = '\n';
    } else if (editor_ && !message.empty() && !message.starts_with('/') && more_is_waiting()) {
      message += '\n';
    } else {
      return message;
    }
  }
}

std::optional<std::string> ChatInput::read_line(bool continues) {
  if (editor_) return editor_->read(continues);
  std::string line;
  if (!std::getline(std::cin, line)) return std::nullopt;
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

}  // namespace ingot::cli
