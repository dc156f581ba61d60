// The files in which people keep a model's inputs.
#pragma once

#include "compiler/pt2/archive/archive.h"

namespace ingot::pt2 {

// Of a safetensors or an .npz file, by their names. The one array of an .npy file has an empty name.
std::map<std::string, StoredTensor> read_tensor_file(const Path& path);

}  // namespace ingot::pt2
