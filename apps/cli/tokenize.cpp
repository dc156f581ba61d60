#include "cli/model_argument.h"
#include "cli/output.h"
#include "compiler/readers/checkpoint.h"

namespace ingot::cli {

void execute(const TokenizeCommand& command) {
  const std::string text = read_text(command.text);
  const Path path = locate(command.model);
  const std::vector<Token> tokens =
      is_artifact(path) ? LanguageModel(path).tokenizer().encode(text) : open_tokenizer(path).encode(text);
  print_line("{}", Json::list(tokens).dump());
}

}  // namespace ingot::cli
