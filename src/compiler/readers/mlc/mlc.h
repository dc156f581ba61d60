// The folders that MLC LLM's convert_weight and gen_config write.
#pragma once

#include "compiler/readers/checkpoint.h"

namespace ingot {

inline constexpr const char* kMlcConfig = "mlc-chat-config.json";

// By its name, whether it is the list of an MLC folder's tensors.
bool is_mlc_index(const Path& file);
std::vector<Path> mlc_shards(const Path& index);
// What transformers' config.json would say. Refuses a model or a quantization that Ingot does not read.
Config translate_mlc_config(const Config& chat);
// All but the tokenizer.
Checkpoint open_mlc(const Path& index);

}  // namespace ingot
