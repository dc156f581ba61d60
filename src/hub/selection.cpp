#include "hub/selection.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::hub {
namespace {

// In order of preference.
constexpr std::array kWeights = {"model.safetensors.index.json",
                                 "model.safetensors",
                                 "consolidated.safetensors.index.json",
                                 "consolidated.safetensors",
                                 "pytorch_model.bin.index.json",
                                 "pytorch_model.bin",
                                 "consolidated.00.pth"};
constexpr std::array kSettings = {"config.json",
                                  "generation_config.json",
                                  "tokenizer.json",
                                  "tokenizer_config.json",
                                  "special_tokens_map.json",
                                  "chat_template.jinja",
                                  "chat_template.json",
                                  "preprocessor_config.json",
                                  "processor_config.json",
                                  "added_tokens.json",
                                  "additional_chat_templates/default.jinja",
                                  "additional_chat_templates/tool_use.jinja"};
constexpr const char* kAdapterConfig = "adapter_config.json";
constexpr std::array kAdapterWeights = {"adapter_model.safetensors", "adapter_model.bin"};
// What stands in for a missing tokenizer.json.
constexpr std::array kOtherTokenizers = {"tokenizer.model", "tokenizer.model.v7", "tokenizer.model.v3",
                                         "tekken.json",     "vocab.json",         "merges.txt",
                                         "vocab.txt"};

// With its final slash; empty at the top level.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Meta numbers its shards, and has no index of them.
bool is_meta_shard(const std::string& path, const std::string& folder) {
  const std::string start = folder + "consolidated.";
  return path.starts_with(start) && path.ends_with(".pth") && parse_integer(path.substr(start.size(), 2));
}

// What sentence-transformers keeps beside a model. Its modules have folders such as 1_Pooling.
bool is_sentence_file(const std::string& path, const std::string& folder, const Listing& listing) {
  if (!path.starts_with(folder) || !listing.contains(folder + "modules.json")) return false;
  const std::string name = path.substr(folder.size()), module = folder_of(name),
                    file = name.substr(module.size());
  if (module.empty())
    return name == "modules.json" || (name.find("sentence_") != std::string::npos && name.ends_with(".json"));
  return parse_integer(module.substr(0, module.find('_'))) &&
         (file == "config.json" || file == "model.safetensors" ||
          (file == "pytorch_model.bin" && !listing.contains(folder + module + "model.safetensors")));
}

// Empty if the folder has none.
std::string adapter_in(const std::string& folder, const Listing& listing) {
  for (const char* file : kAdapterWeights) {
    if (listing.contains(folder + file)) return folder + file;
  }
  return "";
}

std::string select_weights(const Name& name, const Listing& listing) {
  if (!name.file.empty()) {
    if (listing.contains(name.file)) return name.file;
    refuse("{} has no file {}. Check the spelling against the repository's list of files", name.repository,
           name.file);
  }
  for (const char* path : kWeights) {
    if (listing.contains(path)) return path;
  }
  if (std::string adapter = adapter_in("", listing); !adapter.empty()) return adapter;
  for (const char* ending : {".nemo", ".gguf"}) {
    std::vector<std::string> found;
    for (const auto& [path, file] : listing) {
      // An mmproj file is the image encoder that goes with a GGUF model.
      if (path.ends_with(ending) && folder_of(path).empty() && !path.starts_with("mmproj"))
        found.push_back(path);
    }
    if (found.size() == 1) return found[0];
    if (!found.empty()) {
      refuse("{} has several weight files: {}. Name one, as in hf://{}/{}", name.repository,
             join(found, ", "), name.repository, found[0]);
    }
  }
  refuse(
      "{} has no weights at its top level: expected model.safetensors or its index, "
      "consolidated.safetensors, pytorch_model.bin, consolidated.00.pth, an adapter, a .nemo or a .gguf. "
      "Name a "
      "file, as in hf://{}/FILE",
      name.repository, name.repository);
}

}  // namespace

std::vector<std::string> Selection::descriptions() const {
  const std::string folder = folder_of(weights);
  const auto has = [&](const char* file) { return std::ranges::count(settings, folder + file) > 0; };
  std::vector<std::string> paths;
  if (has(kAdapterConfig)) paths.push_back(folder + kAdapterConfig);
  const bool has_other =
      is_self_contained() || has("params.json") || weights.starts_with(folder + "adapter_model.");
  if (has("config.json") && !has_other) paths.push_back(folder + "config.json");
  return paths;
}

Selection select_files(const Name& name, const Listing& listing) {
  Selection selection{.weights = select_weights(name, listing)};
  const std::string folder = folder_of(selection.weights);
  const auto add = [&](const char* file) {
    if (listing.contains(folder + file)) selection.settings.push_back(folder + file);
  };
  for (const char* file : kSettings) add(file);
  if (!listing.contains(folder + "tokenizer.json")) {
    for (const char* file : kOtherTokenizers) add(file);
  }
  const std::string& weights = selection.weights;
  if (weights.starts_with(folder + "consolidated") || weights.ends_with(".pth") || weights.ends_with(".pt"))
    add("params.json");
  if (!selection.is_self_contained()) {
    for (const auto& [path, file] : listing) {
      if (is_sentence_file(path, folder, listing)) selection.settings.push_back(path);
    }
    add(kAdapterConfig);
    const std::string adapter = adapter_in(folder, listing);
    if (!adapter.empty() && !weights.starts_with(folder + "adapter_model."))
      selection.settings.push_back(adapter);
  }
  if (is_meta_shard(weights, folder)) {
    for (const auto& [path, file] : listing) {
      if (path != weights && is_meta_shard(path, folder)) selection.settings.push_back(path);
    }
  }
  return selection;
}

std::vector<std::string> select_shards(const std::string& index_path, const Json& index) {
  const std::string what = index_path + ": weight_map";
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : index["weight_map"].as_object(what)) {
    shards.insert(folder_of(index_path) + shard.as_string(what));
  }
  return {shards.begin(), shards.end()};
}

}  // namespace ingot::hub
