// Reads the state dicts that torch.save writes. A pickle is a program, but nothing is run here: the few names
// that a state dict needs stand for plain data, and any other is refused.
#pragma once

#include "compiler/readers/stored_tensor.h"

namespace ingot {

bool is_state_dict(Bytes contents);

// `saved` lies within `file`. It is a ZIP, or the bare pickles of PyTorch before 1.6.
Tensors read_state_dict(const SharedFile& file, Bytes saved);
// Where those tensors lie, whatever their types.
std::vector<TensorRecord> state_dict_records(const SharedFile& file, Bytes saved);
// The same for the tensors within any objects, in the order in which they were saved. Each is named by the
// keys and attributes that lead to it, with a dot before each. The objects' classes are not even looked at.
std::vector<TensorRecord> nested_tensor_records(const SharedFile& file, Bytes saved);

}  // namespace ingot
