#include "compiler/readers/checkpoint_files.h"

#include <algorithm>

#include "artifact/file_kind.h"
#include "base/shards.h"
#include "compiler/readers/lora/adapter_config.h"
#include "compiler/readers/mlc/mlc.h"
#include "compiler/readers/pickle/pickle.h"
#include "compiler/readers/safetensors/safetensors.h"
#include "compiler/readers/sentence/modules.h"
#include "compiler/readers/settings/text_settings.h"
#include "compiler/readers/tensor_names.h"

namespace ingot {
namespace {

using std::filesystem::exists;
using std::filesystem::is_directory;

// In order of preference. Never by wildcard, since some folders hold the same weights twice.
constexpr const char* kWeightFiles[] = {"model.safetensors",        "model.safetensors.index.json",
                                        "consolidated.safetensors", "consolidated.safetensors.index.json",
                                        "pytorch_model.bin",        "pytorch_model.bin.index.json",
                                        "consolidated.00.pth",      "tensor-cache.json",
                                        "ndarray-cache.json"};
constexpr const char* kAdapterFiles[] = {"adapter_model.safetensors", "adapter_model.bin"};

bool is_index(const Path& file) { return file.string().ends_with(".index.json") || is_mlc_index(file); }
bool holds_weights(const Path& file) {
  const MappedFile mapped(file);
  const FileKind kind = kind_of(mapped.bytes());
  return kind == FileKind::kGguf || kind == FileKind::kSafetensors || is_state_dict(mapped.bytes());
}
bool is_part_of_adapter(const Path& file) {
  return file.filename() == AdapterConfig::kFile || file.stem() == "adapter_model";
}

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

// Empty if there is none.
Path first_in(const Path& folder, std::span<const char* const> names) {
  const auto name = std::ranges::find_if(names, [&](const char* each) { return exists(folder / each); });
  return name == names.end() ? Path() : folder / *name;
}

// Empty if the folder has no part of an adapter.
Path adapter_in(const Path& folder) {
  const Path weights = first_in(folder, kAdapterFiles);
  if (weights.empty() != exists(folder / AdapterConfig::kFile)) return weights;
  refuse("{}: holds half of an adapter, without its {}. Restore that file, or remove the other",
         folder.string(), weights.empty() ? kAdapterFiles[0] : AdapterConfig::kFile);
}

// `path` is an adapter's folder, or a file in it.
Path named_adapter(const Path& path) {
  const bool is_file = exists(path) && !is_directory(path);
  const Path weights = adapter_in(is_file ? folder_of(path) : path);
  if (weights.empty())
    refuse("{}: holds no {}. Name the folder in which peft saved the adapter", path.string(),
           kAdapterFiles[0]);
  return is_file && path.stem() == "adapter_model" ? path : weights;
}

// Empty if the folder has none under the usual names.
Path usual_weights_in(const Path& folder) {
  Path weights = first_in(folder, kWeightFiles);
  if (weights.filename().string().starts_with("consolidated")) return weights;
  const Config config = Config::read_optional(folder / "config.json");
  const Path named = config.text("transformers_weights", "");
  if (named.has_parent_path()) config.reject("transformers_weights", "a file in the same folder");
  return named.empty() ? weights : folder / named;
}

Path weights_in(const Path& folder) {
  if (Path weights = usual_weights_in(folder); !weights.empty()) return weights;
  for (const char* extension : {".gguf", ".nemo", ".pth", ".pt"}) {
    std::set<Path> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      const Path& file = entry.path();
      // An mmproj file is the image encoder that goes with a GGUF model.
      if (file.extension() == extension && !file.filename().string().starts_with("mmproj"))
        found.insert(gguf_parts(file)[0]);
    }
    if (found.size() == 1) return *found.begin();
    if (!found.empty())
      refuse("{}: holds {} {} files. Name one of them", folder.string(), found.size(), extension);
  }
  refuse(
      "{}: holds no model.safetensors, model.safetensors.index.json, pytorch_model.bin, consolidated.00.pth "
      "or GGUF file. Name the folder that has the weights",
      folder.string());
}

Path named_weights(const Path& path) {
  if (is_directory(path)) return weights_in(path);
  if (names_weights(path)) return path;
  refuse("{}: expected a checkpoint, found {}. Name a model's folder, or its safetensors, .pth or GGUF file",
         path.string(), describe(kind_of(MappedFile(path).bytes())));
}

// GPT-2 is older than the hub's owners, and is still asked for without one.
std::string hub_name(const std::string& name, const std::string& revision) {
  const char* owner = name == "distilgpt2"       ? "distilbert/"
                      : name.starts_with("gpt2") ? "openai-community/"
                                                 : "";
  return str("{}{}{}{}", name.find('/') == std::string::npos ? owner : "", name, revision.empty() ? "" : "@",
             revision);
}

// The weights of the model that the adapter in `folder` was trained on.
Path base_of(const Path& folder, const CheckpointOptions& options) {
  constexpr std::string_view kKey = "base_model_name_or_path";
  const Config config = AdapterConfig(Config::read(folder / AdapterConfig::kFile)).keys();
  const std::string name = config.text(kKey, ""), revision = config.text("revision", "");
  try {
    if (name.empty()) refuse("is not set");
    // peft looks from the working folder, which is seldom the one that the adapter was trained in.
    for (const Path& path : {Path(name), folder / name, folder / ".." / name}) {
      if (std::error_code unreadable; exists(path, unreadable)) return named_weights(path);
    }
    if (!options.fetch) refuse("{:.200}: there is no such folder", name);
    return named_weights(options.fetch(hub_name(name, revision)));
  } catch (const InputError& error) {
    refuse("{}: {}. Or name the base as the model, and add --lora {}", config.name(kKey), error.what(),
           folder.string());
  }
}

void add_settings(const Path& folder, std::vector<Path>& files) {
  for (const std::string_view name : kTokenizerFiles) files.push_back(folder / name);
  for (const std::string_view name : kTextFiles) files.push_back(folder / name);
  files.insert(files.end(), {folder / "config.json", folder / "preprocessor_config.json",
                             folder / "processor_config.json"});
}

}  // namespace

WeightFiles WeightFiles::find(const Path& path, const CheckpointOptions& options) {
  std::vector<Path> chosen(options.adapters.size());
  std::ranges::transform(options.adapters, chosen.begin(), named_adapter);
  const auto chosen_or = [&](const Path& own) {
    return chosen.empty() && !own.empty() ? std::vector{own} : chosen;
  };
  const bool stands_for_folder = is_directory(path) || path.filename() == "config.json" ||
                                 path.filename() == "params.json" || path.filename() == kMlcConfig ||
                                 is_part_of_adapter(path);
  if (!stands_for_folder) {
    const Path weights = named_weights(path);
    const bool is_usual = std::ranges::count(kWeightFiles, weights.filename()) > 0;
    return {weights, chosen_or(chosen.empty() && is_usual ? adapter_in(folder_of(weights)) : Path())};
  }
  const Path folder = is_directory(path) ? path : folder_of(path);
  const Path own = is_part_of_adapter(path) ? named_adapter(path) : adapter_in(folder);
  // A trainer's folder with an adapter also has .pt and .pth files, of its optimizer.
  const bool needs_base = !own.empty() && usual_weights_in(folder).empty();
  return {needs_base ? base_of(folder, options) : weights_in(folder), chosen_or(own)};
}

bool is_nemo(const Path& file) { return file.extension() == ".nemo"; }
bool is_gguf(const Path& file) { return kind_of(MappedFile(file).bytes()) == FileKind::kGguf; }
bool names_weights(const Path& file) { return is_index(file) || is_nemo(file) || holds_weights(file); }

bool is_pickle(const Path& file) {
  const bool by_name = file.extension() == ".pth" || file.extension() == ".pt" || file.extension() == ".bin";
  return is_state_dict(MappedFile(file).bytes()) || (by_name && !holds_weights(file));
}

std::vector<Path> meta_shards(const Path& file) {
  std::vector<Path> shards;
  const auto next = [&] { return Path(file).replace_filename(str("consolidated.{:02}.pth", shards.size())); };
  while (exists(next())) shards.push_back(next());
  if (std::ranges::find(shards, file) == shards.end()) shards.clear();
  return shards;
}

std::vector<Path> gguf_parts(const Path& file) {
  std::vector<Path> parts;
  for (const std::string& name : numbered_parts(file.filename().string()))
    parts.push_back(Path(file).replace_filename(name));
  return parts;
}

std::vector<Path> shards_in(const Path& weights) {
  constexpr size_t kMostListed = 256;
  std::vector<Path> shards = is_mlc_index(weights) ? mlc_shards(weights)
                             : is_index(weights)   ? shards_of(weights)
                                                   : meta_shards(weights);
  if (shards.empty() && !is_index(weights)) shards = gguf_parts(weights);
  std::vector<std::string> missing;
  for (const Path& shard : shards) {
    if (std::error_code unreadable; !exists(shard, unreadable)) missing.push_back(shard.filename().string());
  }
  if (missing.empty()) return shards;
  refuse("{}: {} of its {} shards cannot be found. No such file: {}. Download what is missing",
         weights.string(), missing.size(), shards.size(), some_of(missing, kMostListed));
}

std::string rival_of(const Path& weights) {
  for (const char* name : kWeightFiles) {
    const Path other = Path(weights).replace_filename(name);
    if (exists(other) && other != weights && !is_mlc_index(other)) return name;
  }
  return "";
}

std::vector<Path> checkpoint_files(const Path& path, const CheckpointOptions& options) {
  const auto [weights, adapters] = WeightFiles::find(path, options);
  std::vector<Path> files = shards_in(weights);
  if (is_index(weights)) files.push_back(weights);
  if (!is_nemo(weights) && !is_gguf(weights)) {
    const Path folder = weights.parent_path();
    files.insert(files.end(), {folder / "params.json", folder / kMlcConfig, folder / "quantize_config.json",
                               options.params});
    add_settings(folder, files);
    std::ranges::copy(SentenceFiles(folder).paths, std::back_inserter(files));
  }
  for (const Path& adapter : adapters) {
    files.insert(files.end(), {adapter, adapter.parent_path() / AdapterConfig::kFile});
    add_settings(adapter.parent_path(), files);
  }
  if (!options.tokenizer.empty()) {
    files.push_back(tokenizer_in(options.tokenizer));
    add_settings(tokenizer_in(options.tokenizer).parent_path(), files);
  }
  std::erase_if(files, [](const Path& file) { return !exists(file); });
  return files;
}

}  // namespace ingot
