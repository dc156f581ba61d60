#include "compiler/readers/checkpoint.h"

#include "artifact/file_kind.h"
#include "base/notice.h"
#include "compiler/readers/gguf.h"
#include "compiler/readers/mistral.h"
#include "compiler/readers/nemo.h"
#include "compiler/readers/safetensors.h"

namespace ingot {
namespace {

using std::filesystem::exists;
using std::filesystem::is_directory;

bool is_index(const Path& file) { return file.string().ends_with(".index.json"); }
bool is_native(const Path& file) { return file.filename() == "consolidated.safetensors"; }
Path config_beside(const Path& weights) {
  return weights.parent_path() / (is_native(weights) ? "params.json" : "config.json");
}
bool is_nemo(const Path& file) { return file.extension() == ".nemo"; }
bool is_gguf(const Path& file) { return kind_of(MappedFile(file).bytes()) == FileKind::kGguf; }
Path tokenizer_file(const Path& path) { return is_directory(path) ? path / "tokenizer.json" : path; }

// Never by wildcard, since some folders hold the same weights twice.
Path weights_in(const Path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json", "consolidated.safetensors"}) {
    if (exists(folder / name)) return folder / name;
  }
  for (const auto& [extension, kind] : {std::pair(".gguf", "GGUF"), std::pair(".nemo", "NeMo")}) {
    std::vector<Path> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.path().extension() == extension) found.push_back(entry.path());
    }
    if (found.size() == 1) return found[0];
    if (!found.empty())
      refuse("{}: holds {} {} files. Name one of them", folder.string(), found.size(), kind);
  }
  for (const char* name : {"consolidated.00.pth", "pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (!exists(folder / name)) continue;
    refuse(
        "{}: holds only {}, a layout that Ingot does not read. Get the model's config.json and "
        "model.safetensors (or its shards), as transformers saves them",
        folder.string(), name);
  }
  refuse(
      "{}: holds no model.safetensors, model.safetensors.index.json or GGUF file. Name the folder that has "
      "the weights",
      folder.string());
}

// The weight file, or the index of several.
Path find_weights(const Path& path) {
  if (is_directory(path)) return weights_in(path);
  if (path.filename() == "config.json") return weights_in(std::filesystem::absolute(path).parent_path());
  if (is_index(path) || is_nemo(path)) return path;
  const FileKind kind = kind_of(MappedFile(path).bytes());
  if (kind == FileKind::kGguf || kind == FileKind::kSafetensors) return path;
  refuse(
      "{}: expected a checkpoint, found {}. Name a folder with config.json and safetensors weights, or a "
      "GGUF file",
      path.string(), describe(kind));
}

std::vector<Path> weight_files(const Path& weights) {
  return is_index(weights) ? shards_of(weights) : std::vector{weights};
}

Checkpoint open_safetensors(const Path& weights, bool with_tokenizer) {
  const Path folder = weights.parent_path();
  const auto read_config = is_native(weights) ? read_mistral_config : Config::read;
  Checkpoint checkpoint{weights, read_config(config_beside(weights)),
                        read_safetensors(weight_files(weights))};
  if (is_native(weights)) checkpoint.tensors = from_mistral_layout(checkpoint.tensors, checkpoint.config);
  checkpoint.text = read_text_settings(folder, checkpoint.config);
  if (with_tokenizer && exists(folder / "tokenizer.json"))
    use_tokenizer(folder / "tokenizer.json", checkpoint.text);
  if (const Path other = folder / "consolidated.safetensors"; exists(other) && other != weights) {
    notice("Reading {}, not {}", weights.filename().string(), other.filename().string());
  }
  return checkpoint;
}

}  // namespace

Checkpoint open_checkpoint(const Path& path, const Path& tokenizer) {
  const Path weights = find_weights(path);
  Checkpoint checkpoint = is_nemo(weights)   ? open_nemo(weights)
                          : is_gguf(weights) ? open_gguf(weights)
                                             : open_safetensors(weights, tokenizer.empty());
  if (!tokenizer.empty()) use_tokenizer(tokenizer_file(tokenizer), checkpoint.text);
  return checkpoint;
}

std::vector<Path> checkpoint_files(const Path& path, const Path& tokenizer) {
  const Path weights = find_weights(path);
  std::vector<Path> files = weight_files(weights);
  const auto add_with_neighbours = [&](const Path& file) {
    files.push_back(file);
    for (const std::string_view name : kTextFiles) files.push_back(file.parent_path() / name);
  };
  if (is_index(weights)) files.push_back(weights);
  if (!is_nemo(weights) && !is_gguf(weights)) add_with_neighbours(config_beside(weights));
  if (!tokenizer.empty()) add_with_neighbours(tokenizer_file(tokenizer));
  std::erase_if(files, [](const Path& file) { return !exists(file); });
  return files;
}

Tokenizer open_tokenizer(const Path& path) {
  Path file = tokenizer_file(path);
  if (!exists(file)) file = find_weights(path);
  if (is_nemo(file)) return open_nemo(file).text.tokenizer.value();
  const FileKind kind = kind_of(MappedFile(file).bytes());
  if (kind == FileKind::kSafetensors || is_index(file)) file.replace_filename("tokenizer.json");
  if (kind != FileKind::kGguf) return Tokenizer::from_json(Json::read(file), file.string());

  TextSettings text = read_gguf_text(read_gguf_file(file).metadata);
  if (!text.tokenizer)
    refuse("{}: {}. Name the model's tokenizer.json", file.string(), text.no_tokenizer_reason);
  return *std::move(text.tokenizer);
}

}  // namespace ingot
