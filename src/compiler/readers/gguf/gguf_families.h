// The architectures of llama.cpp that Ingot reads, and the settings that each may have.
#pragma once

#include "compiler/readers/config.h"

namespace ingot {

// How an architecture of llama.cpp is spelled in transformers.
struct GgufFamily {
  std::string_view architecture;
  std::string_view model_type;
  bool turns_neighbours = false;  // its queries and keys have been reordered for that
  bool adds_one = false;          // to the gains of its norms
  std::string_view keys;          // of its own, as "theirs=ours ..."; nothing is copied for "theirs="
  std::string_view names;         // of tensors, likewise, where they are not the usual ones

  // Our name for a setting that is copied as it is, or else nothing.
  std::string_view config_key(std::string_view setting) const;
};

// Refuses another architecture, and a setting that would be ignored.
const GgufFamily& gguf_family_of(const Config& metadata);

// The entries of one group, such as an architecture, without its prefix.
Config gguf_settings(const Config& metadata, const std::string& group);
[[noreturn]] void refuse_gguf_setting(const Config& settings, std::string_view key);

}  // namespace ingot
