#include "base/strings.h"
#include "cli/model_argument.h"
#include "cli/output.h"
#include "tasks/speech/transcriber_table.h"

namespace ingot::cli {
namespace {

void report_speech_model(const ExportCommand& command, const Artifact& artifact) {
  const size_t size = artifact.file().bytes().size();
  const int64_t memory = transcriber_memory(artifact);
  if (command.json) {
    const Json report = Json::Object{{"file", command.output}, {"bytes", size}, {"memory_bytes", memory}};
    print_line("{}", report.dump());
  } else {
    print_line("{}: {}. Transcribing with it takes about {} of memory.", command.output, human_bytes(size),
               human_bytes(memory));
  }
}

void report_language_model(const ExportCommand& command) {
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

}  // namespace

void execute(const ExportCommand& command) {
  if (command.output.empty()) refuse("--output is empty. Name the file to write");
  const ExportOptions options = export_options(command.source);
  export_model(locate(command.source.model), command.output, options);

  if (const Artifact artifact(command.output); is_speech_model(artifact)) {
    report_speech_model(command, artifact);
  } else {
    report_language_model(command);
  }
}

}  // namespace ingot::cli
