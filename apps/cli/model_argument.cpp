#include "cli/model_argument.h"

#include "artifact/text_task.h"
#include "backends/registry.h"
#include "base/notice.h"
#include "base/read_ahead.h"
#include "cli/executorch/conventions.h"
#include "compiler/readers/text_settings.h"

namespace ingot::cli {

Path locate(const std::string& model) { return locate_model(in_place_of_program(model).string()); }

ExportOptions export_options(const ModelFlags& flags) {
  if (flags.offsets && flags.quant != "int4" && flags.embedding_quant != "int4" &&
      flags.encoder_quant != "int4")
    refuse("--offsets applies to int4. Add --quant int4");
  ExportOptions options{.format = named_format("--", flags.quant, flags.group_size, flags.offsets),
                        .uniform = flags.uniform,
                        .embedding_format = named_format("--embedding-", flags.embedding_quant,
                                                         flags.embedding_group_size, flags.offsets),
                        .encoder_format = named_format("--encoder-", flags.encoder_quant,
                                                       flags.encoder_group_size, flags.offsets),
                        .layout = layout_for(flags.target),
                        .tokenizer = flags.tokenizer,
                        .params = flags.params};
  if (!flags.metadata.empty()) read_metadata(flags.metadata, options);
  return options;
}

Path artifact_path(const ModelFlags& flags, const DeviceFlags& device) {
  const ExportOptions options = export_options(flags);
  return artifact_for(locate(flags.model), options, !flags.target.empty(), device.device);
}

ModelFile model_file(ModelFlags flags, const DeviceFlags& device) {
  if (flags.tokenizer.empty()) return {artifact_path(flags, device)};
  flags.model = locate(flags.model).string();
  if (!is_artifact(flags.model)) return {artifact_path(flags, device)};

  TextSettings text;
  const Artifact artifact(flags.model);
  // A template changes how some tokenizers read the spellings of special tokens.
  if (const auto stored = artifact.asset(text_task::kTemplateAsset)) text.chat_template = as_text(*stored);
  use_tokenizer(tokenizer_in(std::exchange(flags.tokenizer, "")), text);
  const Tokenizer& tokenizer = text.tokenizer.value();
  const auto find = [&](const std::string& spelling) {
    return spelling.empty() ? std::nullopt : tokenizer.find(spelling);
  };
  return {artifact_path(flags),
          {{text_task::kTokenizerAsset, tokenizer.serialize()}},
          find(text.bos_token),
          find(text.eos_token)};
}

std::unique_ptr<Backend> open_device(const DeviceFlags& flags, int64_t bytes_needed) {
  std::unique_ptr<Backend> backend = open_backend({flags.device, flags.threads, bytes_needed});
  notice("Device: {}", backend->description());
  return backend;
}

LanguageSession open_session(const LanguageModel& model, const DeviceFlags& flags, Capacity capacity) {
  const auto open = [&] {
    const ReadAhead weights(model.artifact().file().bytes());
    return open_device(flags, model.estimate_memory(capacity).total());
  };
  return {model, open(), capacity};
}

std::string read_text(const TextFlags& flags) {
  if (flags.prompt.has_value() == flags.prompt_file.has_value())
    refuse("give either --prompt or --prompt-file");
  if (flags.prompt) return *flags.prompt;
  return read_text_file(*flags.prompt_file == "-" ? "/dev/stdin" : *flags.prompt_file);
}

}  // namespace ingot::cli
