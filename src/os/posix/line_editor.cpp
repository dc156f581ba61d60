#include "os/line_editor.h"

#include <histedit.h>
#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <string_view>

#include "os/signals.h"
#include "os/terminal.h"

namespace ingot::os {
namespace {

constexpr int kHistoryLines = 1000;

// libedit drops every character that the locale lacks, and lines are UTF-8 whatever the locale says.
void use_utf8_locale() {
  for (const char* name : {"", "C.UTF-8", "en_US.UTF-8"}) {
    if (std::setlocale(LC_CTYPE, name) != nullptr && std::string_view(nl_langinfo(CODESET)) == "UTF-8")
      return;
  }
}

class Libedit : public LineEditor {
 public:
  bool start() {
    use_utf8_locale();
    line_.reset(el_init("ingot", stdin, screen_, stderr));
    if (!line_ || !history_) return false;
    history(history_.get(), &event_, H_SETSIZE, kHistoryLines);
    history(history_.get(), &event_, H_SETUNIQUE, 1);
    el_set(line_.get(), EL_CLIENTDATA, this);
    el_set(line_.get(), EL_PROMPT, prompt_of);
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
    return true;
  }

  Line read(const char* prompt) override {
    const InterruptWatch watch;
    prompt_ = prompt;
    was_dropped_ = false;
    int count = 0;
    const char* typed = el_gets(line_.get(), &count);
    if (typed == nullptr || count <= 0) {
      std::fputs("\n", screen_);
      return {was_dropped_ || InterruptWatch::interrupted() ? Line::End::kInterrupted
                                                            : Line::End::kNoMoreInput};
    }
    Line line{.text = typed};
    if (line.text.ends_with('\n')) line.text.pop_back();
    if (!line.text.empty()) history(history_.get(), &event_, H_ENTER, line.text.c_str());
    return line;
  }

  bool has_more() const override {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    return ::poll(&input, 1, 0) > 0 && input.revents == POLLIN;
  }

 private:
  static Libedit& of(EditLine* line) {
    void* self = nullptr;
    el_get(line, EL_CLIENTDATA, &self);
    return *static_cast<Libedit*>(self);
  }
  static const char* prompt_of(EditLine* line) { return of(line).prompt_; }
  static unsigned char drop_line(EditLine* line, int /*key*/) {
    of(line).was_dropped_ = true;
    return CC_EOF;
  }

  InterruptWatch between_reads_;
  FILE* screen_ = is_terminal(Stream::kOutput) ? stdout : stderr;
  std::unique_ptr<::History, decltype(&history_end)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> line_{nullptr, el_end};
  HistEvent event_{};
  const char* prompt_ = "";
  bool was_dropped_ = false;
};

}  // namespace

std::unique_ptr<LineEditor> LineEditor::open() {
  auto editor = std::make_unique<Libedit>();
  return editor->start() ? std::move(editor) : nullptr;
}

}  // namespace ingot::os
