#include "locate/locate.h"

#include "artifact/file_kind.h"
#include "backends/registry.h"
#include "hub/hub.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Nothing if `quant` is empty. `prefix` begins the flags' names, as "--embedding-" does.
std::optional<Format> named_format(std::string_view prefix, const std::string& quant,
                                   std::optional<int> group_size, bool offsets) {
  std::string name = quant;
  if (quant.starts_with("int")) {
    name += str("/{}{}", group_size.value_or(kBlock), offsets && quant == "int4" ? "+offset" : "");
  } else if (group_size) {
    refuse("{0}group-size applies to integer formats. Add {0}quant int8, int6 or int4", prefix);
  }
  const std::optional<Format> format = Format::parse(name);
  if (!format && !name.empty()) {
    refuse(
        "there is no format {}. Choose f32, f16 or bf16, or int8, int6 or int4 in groups of 32, 64, 128 or "
        "256",
        name);
  }
  return format;
}

Layout layout_for(const std::string& target) {
  if (target.empty() || target == "cpu") return Layout::kPanels;
  if (target == "gpu" || target == "vulkan" || target == "metal") return Layout::kRows;
  refuse("there is no target {}. Choose cpu, gpu, vulkan or metal", target);
}

Path locate(const std::string& model, const hub::Check& check) {
  std::error_code error;
  if (fs::exists(model, error)) return model;
  if (const std::optional<std::string> name = hub::parse_name(model))
    return hub::fetch(*name, check).checkpoint;
  refuse("{}: {}. Check the path, or give a hub name as owner/name", model,
         error ? error.message() : "there is no such file or folder");
}

}  // namespace

Path locate_model(const std::string& model) { return locate(model, check_description); }
Path locate_files(const std::string& model) { return locate(model, {}); }

bool is_artifact(const Path& path) {
  return !fs::is_directory(path) &&
         (path.extension() == ".ingot" || kind_of(MappedFile(path).bytes()) == FileKind::kIngot);
}

ExportOptions export_options(const ExportFlags& flags) {
  if (flags.offsets && flags.quant != "int4" && flags.embedding_quant != "int4" &&
      flags.encoder_quant != "int4")
    refuse("--offsets applies to int4. Add --quant int4");
  return {.format = named_format("--", flags.quant, flags.group_size, flags.offsets),
          .uniform = flags.uniform,
          .embedding_format =
              named_format("--embedding-", flags.embedding_quant, flags.embedding_group_size, flags.offsets),
          .encoder_format =
              named_format("--encoder-", flags.encoder_quant, flags.encoder_group_size, flags.offsets),
          .layout = layout_for(flags.target),
          .tokenizer = flags.tokenizer,
          .params = flags.params,
          .adapter = flags.lora.empty() ? Path() : locate_model(flags.lora),
          .fetch = locate_model};
}

Path artifact_for(const Path& source, ExportOptions options, bool has_target, const std::string& device) {
  if (!is_artifact(source)) {
    if (!has_target && leads_to_metal(device)) options.layout = Layout::kRows;
    return cached_export(source, options);
  }
  if (options.format || options.uniform || options.embedding_format || options.encoder_format ||
      !options.params.empty() || !options.adapter.empty() || !options.tokenizer.empty() || has_target) {
    refuse(
        "{}: is already exported, so --quant, --target and the other flags of an export cannot apply. Name "
        "its checkpoint instead",
        source.string());
  }
  return source;
}

}  // namespace ingot
