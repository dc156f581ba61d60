#pragma once

#include "compiler/readers/stored_tensor.h"

namespace ingot {

// The shards that a model.safetensors.index.json names. Refuses a name that leaves the index's folder.
std::vector<Path> shards_of(const Path& index);

// The tensors of all these files, whose sizes are checked at once.
Tensors read_safetensors(const std::vector<Path>& files);

}  // namespace ingot
