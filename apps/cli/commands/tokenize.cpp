#include "cli/flags/model_argument.h"
#include "cli/flags/text_flags.h"
#include "cli/foreign/executorch/conventions.h"
#include "cli/render/output.h"
#include "compiler/readers/checkpoint.h"
#include "tasks/loading.h"

namespace ingot::cli {
namespace {

Tokenizer tokenizer_of(const Path& path) {
  if (!is_artifact(path)) return open_tokenizer(path, {.fetch = locate_files});
  std::optional<Tokenizer> stored = stored_tokenizer(Artifact(path));
  if (!stored) refuse("{} has no tokenizer. Export it with --tokenizer", path.string());
  return std::move(*stored);
}

}  // namespace

void execute(const TokenizeCommand& command) {
  const std::string text = read_text(command.text);
  const std::vector<Token> tokens =
      tokenizer_of(locate_files(in_place_of_program(command.model).string())).encode(text);
  print_line("{}", Json::list(tokens).dump());
}

}  // namespace ingot::cli
