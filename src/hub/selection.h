// Which files of a repository an export needs.
#pragma once

#include <string>
#include <vector>

#include "hub/listing.h"
#include "hub/name.h"

namespace ingot::hub {

struct Selection {
  std::vector<std::string>
      settings;  // configuration, tokenizer, chat templates, an adapter, and the other shards of Meta or GGUF
  std::string weights;  // the weight file, or the index of several

  bool is_sharded() const { return weights.ends_with(".index.json") || weights.ends_with("-cache.json"); }
  // Whether the weight file describes its model itself.
  bool is_self_contained() const { return weights.ends_with(".gguf") || weights.ends_with(".nemo"); }
  // Those of the settings that say what kind of model or adapter the weights are.
  std::vector<std::string> descriptions() const;
};

// Refuses a repository that has no weights, or several sets with nothing to choose by.
Selection select_files(const Name& name, const Listing& listing);

// The paths of the shards named by `index`, the contents of the file at `index_path`.
std::vector<std::string> select_shards(const std::string& index_path, const Json& index);

}  // namespace ingot::hub
