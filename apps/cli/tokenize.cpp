#include "artifact/text_task.h"
#include "cli/model_argument.h"
#include "cli/output.h"
#include "compiler/readers/checkpoint.h"

namespace ingot::cli {
namespace {

Tokenizer tokenizer_of(const Path& path) {
  if (!is_artifact(path)) return open_tokenizer(path);
  const Artifact artifact(path);
  const std::optional<Bytes> stored = artifact.asset(text_task::kTokenizerAsset);
  if (!stored) refuse("{} has no tokenizer. Export it with --tokenizer", path.string());
  return Tokenizer::deserialize(*stored, path.string());
}

}  // namespace

void execute(const TokenizeCommand& command) {
  const std::string text = read_text(command.text);
  const std::vector<Token> tokens = tokenizer_of(locate(command.model)).encode(text);
  print_line("{}", Json::list(tokens).dump());
}

}  // namespace ingot::cli
