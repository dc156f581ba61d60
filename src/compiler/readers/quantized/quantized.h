// Checkpoints whose matrices another tool has quantized, and stored as several tensors each.
#pragma once

#include <set>

#include "compiler/readers/config.h"
#include "compiler/readers/stored_tensor.h"

namespace ingot {

// Refuses a kind of quantization that Ingot does not read.
void check_quantization(const Config& config);

// Puts each matrix, under the name that it has unquantized, in the place of its parts. Returns the names of
// tensors that the tool may have added for nothing.
std::set<std::string> join_quantized(const Config& config, Tensors& tensors, const Path& origin);

}  // namespace ingot
