#include "base/strings.h"
#include "cli/model_argument.h"
#include "cli/output.h"

namespace ingot::cli {

void execute(const ExportCommand& command) {
  if (command.output.empty()) refuse("--output is empty. Name the file to write");
  const ExportOptions options = export_options(command.source);
  export_model(locate(command.source.model), command.output, options);

  const LanguageModel model(command.output);
  const size_t size = model.artifact().file().bytes().size();
  const int64_t context = std::min(LanguageModel::kDefaultAnswerTokens, model.context_limit());
  const int64_t memory = model.estimate_memory({context}).total();
  if (command.json) {
    const Json report = Json::Object{
        {"file", command.output}, {"bytes", size}, {"context", context}, {"memory_bytes", memory}};
    print_line("{}", report.dump());
  } else {
    print_line("{}: {}. Running it with a context of {} tokens takes about {} of memory.", command.output,
               human_bytes(size), context, human_bytes(memory));
  }
}

}  // namespace ingot::cli
