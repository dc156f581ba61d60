// Reads the state dicts that torch.save writes. A pickle is a program, but nothing is run here: the few names
// that a state dict needs stand for plain data, and any other is refused.
#pragma once

#include "compiler/readers/stored_tensor.h"

namespace ingot {

// `archive` is a ZIP within `file`.
Tensors read_state_dict(const SharedFile& file, Bytes archive);

}  // namespace ingot
