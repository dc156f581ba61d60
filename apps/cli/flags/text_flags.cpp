#include "cli/flags/text_flags.h"

#include <algorithm>
#include <system_error>

#include "base/notice.h"
#include "os/terminal.h"

namespace ingot::cli {
namespace {

bool may_hold_text() {
  try {
    const os::FileStatus status = os::File::standard_input().status();
    return status.is_regular ? status.size > 0 : os::is_pipe(os::Stream::kInput);
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace

std::string read_text(const TextFlags& flags) {
  if (!flags.prompt && !flags.prompt_file) refuse("give --prompt or --prompt-file");
  if (!flags.prompt_file) return *flags.prompt;
  const std::string text =
      read_text_file(*flags.prompt_file == "-" ? os::standard_input_path() : Path(*flags.prompt_file));
  return flags.prompt.value_or("").empty() ? text
         : text.empty()                    ? *flags.prompt
                                           : *flags.prompt + "\n\n" + text;
}

void mention_unread_input(std::vector<std::string> files,
                          std::initializer_list<std::optional<std::string>> more) {
  for (const std::optional<std::string>& file : more) files.push_back(file.value_or(""));
  const auto is_input = [](const Path& file) { return file == "-" || file == os::standard_input_path(); };
  if (std::ranges::none_of(files, is_input) && may_hold_text())
    notice("Standard input is not read. To use its text, give --prompt-file -");
}

}  // namespace ingot::cli
