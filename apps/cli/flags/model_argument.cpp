#include "cli/flags/model_argument.h"

#include "artifact/task_kind.h"
#include "artifact/text_task.h"
#include "backends/registry.h"
#include "cli/foreign/executorch/conventions.h"
#include "compiler/readers/settings/text_settings.h"

namespace ingot::cli {

Path locate(const std::string& model) { return locate_model(in_place_of_program(model).string()); }

ExportOptions options_of(const ModelFlags& flags) {
  ExportOptions options = export_options(flags);
  if (!flags.metadata.empty()) read_metadata(flags.metadata, options);
  return options;
}

Path artifact_path(const ModelFlags& flags, const DeviceFlags& device) {
  check_device_spelling(device.device);
  const ExportOptions options = options_of(flags);
  return artifact_for(locate(flags.model), options, !flags.target.empty(), device.device);
}

ModelFile model_file(ModelFlags flags, const DeviceFlags& device) {
  check_device_spelling(device.device);
  if (flags.tokenizer.empty()) return {artifact_path(flags, device)};
  flags.model = locate(flags.model).string();
  if (!is_artifact(flags.model)) return {artifact_path(flags, device)};

  TextSettings text;
  const Artifact artifact(flags.model);
  // A template changes how some tokenizers read the spellings of special tokens.
  if (const auto stored = artifact.asset(text_task::kTemplateAsset)) text.templates.usual = as_text(*stored);
  use_tokenizer(tokenizer_in(std::exchange(flags.tokenizer, "")), text,
                generates(task_kind(artifact)) ? vocabulary_of(artifact.module()) : 0);
  return {artifact_path(flags),
          {{text_task::kTokenizerAsset, text.tokenizer.value().serialize()}},
          text.id("bos_token"),
          text.id("eos_token")};
}

}  // namespace ingot::cli
