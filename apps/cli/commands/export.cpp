#include "base/strings.h"
#include "cli/flags/model_options.h"
#include "cli/flags/overwrite.h"
#include "cli/render/output.h"

namespace ingot::cli {
namespace {

// What the command has to say, in both of its forms.
struct Report {
  Json json;
  std::string text;
};

void describe_speech_model(const Model& model, Report& report) {
  const int64_t memory = model.least_memory();
  report.json.set("memory_bytes", memory);
  report.text += str("Transcribing with it takes about {} of memory.", human_bytes(memory));
}

void describe_callable_model(const CallableModel& model, Report& report) {
  report.json.set("memory_bytes", model.memory_bytes());
  report.text +=
      str("Calling it at the example's sizes takes about {} of memory.", human_bytes(model.memory_bytes()));
  for (const Port& port : model.signature().inputs) report.text += "\n  takes " + to_string(port);
  for (const Port& port : model.signature().outputs) report.text += "\n  gives " + to_string(port);
}

void describe_language_model(const LanguageModel& model, Report& report) {
  const int64_t context = std::min(LanguageModel::kDefaultAnswerTokens, model.context_limit());
  const MemoryEstimate need = model.estimate_memory({context});
  const int64_t per_thousand = 1000 * need.state_per_token;
  report.json.set("context", context);
  report.json.set("memory_bytes", need.total());
  report.json.set("memory", Json::Object{{"weights", need.weights},
                                         {"state_per_1000_tokens", per_thousand},
                                         {"state_per_sequence", need.state_per_sequence},
                                         {"work_space", need.working}});
  report.text +=
      str("Running it with a context of {} tokens takes about {} of memory:\n"
          "{} of weights, {} of state for each 1000 tokens, {}and {} of work space.",
          context, human_bytes(need.total()), human_bytes(need.weights), human_bytes(per_thousand),
          need.state_per_sequence > 0 ? human_bytes(need.state_per_sequence) + " for each sequence, " : "",
          human_bytes(need.working));
}

void describe_pooling_model(const Model& model, Report& report) {
  report.json.set("context", model.pooling().context_limit());
  report.json.set("memory_bytes", model.least_memory());
  report.text += str("It reads texts of up to {} tokens, and takes {} of memory or more.",
                     model.pooling().context_limit(), human_bytes(model.least_memory()));
}

void describe_check(const CheckResult& check, Report& report) {
  report.json.set("check", Json::Object{{"input", check.on_text ? "text" : "seeded ids"},
                                        {"tokens", check.tokens},
                                        {"kl_divergence", check.divergence},
                                        {"top_token_agreement", check.agreement}});
  report.text += str("\nAgainst the checkpoint, on {} {}: KL divergence {:.5f}, top-token agreement {:.1f}%.",
                     check.tokens, check.on_text ? "tokens of text" : "seeded ids", check.divergence,
                     100 * check.agreement);
}

std::optional<std::string> text_to_check(const ExportCommand& command) {
  if (command.check_text.empty()) return command.check ? std::optional<std::string>("") : std::nullopt;
  std::string text = read_text_file(command.check_text);
  if (text.empty()) refuse("{}: is empty. Give a text to check on, or use --check", command.check_text);
  return text;
}

}  // namespace

void execute(const ExportCommand& command) {
  if (command.output.empty()) refuse("--output is empty. Name the file to write");
  if (!command.check_text.empty())
    refuse_to_overwrite("--output", command.output, command.source, {command.check_text});
  const std::optional<std::string> text = text_to_check(command);
  const std::optional<CheckResult> check =
      export_file(command.source.model, command.output, command.source, text);

  const Model model(command.output, {});
  const size_t size = model.artifact().file().bytes().size();
  Report report{Json::Object{{"file", command.output}, {"bytes", size}},
                str("{}: {}. ", command.output, human_bytes(size))};
  const TaskKind kind = model.kind();
  if (kind == TaskKind::kCall) {
    describe_callable_model(model.callable(), report);
  } else if (pools(kind)) {
    describe_pooling_model(model, report);
  } else if (transcribes(kind)) {
    describe_speech_model(model, report);
  } else {
    describe_language_model(model.language(), report);
  }
  if (check) describe_check(*check, report);
  print_line("{}", command.json ? report.json.dump() : report.text);
}

}  // namespace ingot::cli
