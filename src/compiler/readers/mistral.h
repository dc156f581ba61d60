// Mistral's own layout: consolidated.safetensors beside params.json. Text models and both Voxtrals use it.
#pragma once

#include "compiler/readers/checkpoint.h"

namespace ingot {

// The config.json that transformers would have for this params.json.
Config read_mistral_config(const Path& params);

// Under transformers' names, with the rows of queries and keys in its order.
Tensors from_mistral_layout(const Tensors& native, const Config& config);

}  // namespace ingot
