#include "cli/model_argument.h"

#include "artifact/file_kind.h"
#include "artifact/text_task.h"
#include "backends/registry.h"
#include "base/notice.h"
#include "base/read_ahead.h"
#include "cli/executorch/conventions.h"
#include "compiler/readers/text_settings.h"
#include "hub/hub.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

// "models/smol.ingot" has the form of a hub name, but is surely a path with a slip in it.
bool is_meant_as_path(const std::string& model) {
  const Path path = model;
  const bool names_a_file = path.extension() == ".ingot" || path.extension() == ".gguf" ||
                            path.extension() == ".pte" || path.extension() == ".safetensors" ||
                            path.extension() == ".json" || path.extension() == ".pt2";
  return names_a_file && model.find("://") == std::string::npos;
}

std::optional<Format> named_format(std::string_view prefix, const std::string& quant,
                                   std::optional<int> group_size, bool offsets) {
  if (quant.starts_with("int"))
    return Format::parse(
        str("{}/{}{}", quant, group_size.value_or(kBlock), offsets && quant == "int4" ? "+offset" : ""));
  if (group_size) refuse("{0}group-size applies to integer formats. Add {0}quant int8 or int4", prefix);
  return Format::parse(quant);
}

}  // namespace

Path locate(const std::string& model) {
  std::error_code error;
  if (Path path = in_place_of_program(model); fs::exists(path, error)) return path;
  const std::optional<std::string> name = hub::parse_name(model);
  if (name && !is_meant_as_path(model)) return hub::fetch(*name).checkpoint;
  refuse("{}: {}. Check the path, or give a hub name as owner/name", model,
         error ? error.message() : "there is no such file or folder");
}

bool is_artifact(const Path& path) {
  return !fs::is_directory(path) &&
         (path.extension() == ".ingot" || kind_of(MappedFile(path).bytes()) == FileKind::kIngot);
}

ExportOptions export_options(const ModelFlags& flags) {
  if (flags.offsets && flags.quant != "int4" && flags.embedding_quant != "int4" &&
      flags.encoder_quant != "int4")
    refuse("--offsets applies to int4. Add --quant int4");
  ExportOptions options{
      .format = named_format("--", flags.quant, flags.group_size, flags.offsets),
      .uniform = flags.uniform,
      .embedding_format =
          named_format("--embedding-", flags.embedding_quant, flags.embedding_group_size, flags.offsets),
      .encoder_format =
          named_format("--encoder-", flags.encoder_quant, flags.encoder_group_size, flags.offsets),
      .layout = flags.target.empty() || flags.target == "cpu" ? Layout::kPanels : Layout::kRows,
      .tokenizer = flags.tokenizer,
      .params = flags.params};
  if (!flags.metadata.empty()) read_metadata(flags.metadata, options);
  return options;
}

Path artifact_path(const ModelFlags& flags, const DeviceFlags& device) {
  ExportOptions options = export_options(flags);
  if (flags.target.empty() && leads_to_metal(device.device)) options.layout = Layout::kRows;
  Path path = locate(flags.model);
  if (!is_artifact(path)) return cached_export(path, options);
  if (options.format || options.embedding_format || options.encoder_format || !flags.params.empty() ||
      !flags.tokenizer.empty() || !flags.target.empty()) {
    refuse(
        "{}: is already exported, so --quant, --tokenizer and --target cannot apply. Name its checkpoint "
        "instead",
        path.string());
  }
  return path;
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
