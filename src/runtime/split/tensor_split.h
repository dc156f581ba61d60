// Tensor parallelism, as a pass. Every way runs the same module, with its own share of the weights and the
// heads.
#pragma once

#include "ir/module.h"
#include "runtime/split/cut.h"

namespace ingot {

struct TensorSplit {
  // Refuses if the heads cannot be shared.
  TensorSplit(const Module& whole, int ways);

  Module module;          // with an `all_reduce` wherever the ways have a term each
  std::vector<Cut> cuts;  // one for each weight
};

int64_t bytes_of_weights(const Module& module);

// The memory in which one device would hold as much of a model and its state as so many do in `bytes` each.
// It is less than their sum, since all have the parts that stay whole.
int64_t room_as_one_device(const Module& whole, int ways, int64_t bytes);

}  // namespace ingot
