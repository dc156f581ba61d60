#pragma once

#include "compiler/readers/checkpoint.h"

namespace ingot {

// A NeMo archive of a Parakeet TDT model: a tar file with its settings, its pickled weights and its
// tokenizer.
Checkpoint open_nemo(const Path& path);

}  // namespace ingot
