#include "hub/selection.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/shards.h"
#include "base/strings.h"
#include "hub/gguf_choice.h"

namespace ingot::hub {
namespace {

// In order of preference.
constexpr std::array kWeights = {"model.safetensors",
                                 "model.safetensors.index.json",
                                 "consolidated.safetensors.index.json",
                                 "consolidated.safetensors",
                                 "pytorch_model.bin.index.json",
                                 "pytorch_model.bin",
                                 "consolidated.00.pth",
                                 "tensor-cache.json",
                                 "ndarray-cache.json"};
constexpr std::array kSettings = {"config.json",
                                  "generation_config.json",
                                  "mlc-chat-config.json",
                                  "quantize_config.json",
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
  if (listing.contains(name.file)) return numbered_parts(name.file)[0];
  const std::string folder = name.file.empty() ? "" : name.file + '/';
  if (const auto first = listing.lower_bound(folder);
      !folder.empty() && (first == listing.end() || !first->first.starts_with(folder)))
    refuse("{} has no file {}. Check the spelling against the repository's list of files", name.repository,
           name.file);
  if (!name.tag.empty() && name.tag != "latest") return choose_gguf(name, folder, listing);
  for (const char* file : kWeights) {
    if (listing.contains(folder + file)) return folder + file;
  }
  if (std::string adapter = adapter_in(folder, listing); !adapter.empty()) return adapter;
  std::vector<std::string> found;
  for (const auto& [path, file] : listing) {
    if (path.ends_with(".nemo") && folder_of(path) == folder) found.push_back(path);
  }
  if (!found.empty()) return only_one(name, found);
  if (std::string gguf = choose_gguf(name, folder, listing); !gguf.empty()) return gguf;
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
  if (weights.ends_with("-cache.json") && has("mlc-chat-config.json"))
    return {folder + "mlc-chat-config.json"};
  const bool has_other =
      is_self_contained() || has("params.json") || weights.starts_with(folder + "adapter_model.");
  if (has("config.json") && !has_other) paths.push_back(folder + "config.json");
  return paths;
}

Selection select_files(const Name& name, const Listing& listing) {
  Selection selection{.weights = select_weights(name, listing)};
  if (selection.weights.ends_with(".gguf")) {
    selection.settings = numbered_parts(selection.weights);
    selection.settings.erase(selection.settings.begin());
    return selection;
  }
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
  if (index["records"].is_array()) {  // MLC's
    for (const Json& record : index["records"].as_array(what))
      shards.insert(folder_of(index_path) + record["dataPath"].as_string(index_path + ": dataPath"));
    return {shards.begin(), shards.end()};
  }
  for (const auto& [tensor, shard] : index["weight_map"].as_object(what)) {
    shards.insert(folder_of(index_path) + shard.as_string(what));
  }
  return {shards.begin(), shards.end()};
}

}  // namespace ingot::hub
