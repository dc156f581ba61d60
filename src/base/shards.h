// How the files of one model are named, for the hub and the readers alike.
#pragma once

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/strings.h"

namespace ingot {

// For NAME-00002-of-00003.gguf, the names of all three. Otherwise the name alone.
inline std::vector<std::string> numbered_parts(const std::string& name) {
  constexpr size_t kEnding = std::string_view("-00001-of-00002.gguf").size();
  if (name.size() <= kEnding || !name.ends_with(".gguf")) return {name};
  const std::string stem = name.substr(0, name.size() - kEnding), ending = name.substr(stem.size());
  const int64_t count = ending.substr(6, 4) == "-of-" ? parse_integer(ending.substr(10, 5)).value_or(0) : 0;
  std::vector<std::string> parts;
  for (int64_t part = 1; part <= count; ++part)
    parts.push_back(str("{}-{:05}-of-{:05}.gguf", stem, part, count));
  return std::ranges::count(parts, name) > 0 ? parts : std::vector{name};
}

// MLX's uploads often keep the index of the model that they were made from. So if an index names none of the
// files beside it, its shards are those that pass this test.
inline bool is_named_as_shard(const Path& file, const Path& index) {
  return index.filename() == "model.safetensors.index.json" && file.extension() == ".safetensors" &&
         file.filename().string().starts_with("model-");
}

}  // namespace ingot
