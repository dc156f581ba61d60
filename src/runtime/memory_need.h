#pragma once

#include "runtime/instance.h"

namespace ingot {

// The bytes that a decoder's state grows by. Slots grow with the sequences, and so do the windows of layers
// that look less far back than others.
struct StateGrowth {
  int64_t per_token = 0;
  int64_t per_sequence = 0;
};

StateGrowth state_growth(const Module& module, const InstanceOptions& options = {});

// The bytes that running a decoder takes, known before any device is opened.
struct MemoryEstimate {
  int64_t weights = 0;
  int64_t state = 0;
  int64_t working = 0;
  // What `state` grows by.
  int64_t state_per_token = 0;
  int64_t state_per_sequence = 0;
  // The largest pieces, each of which a GPU must bind whole: one of the buffers of a layer's pages, and a
  // tensor or a layer's slots.
  int64_t largest_pages = 0;
  int64_t largest_tensor = 0;

  int64_t total() const { return weights + state + working; }
};

// For an instance with the pages and slots of `room`, that calls `function` with at most these `numbers` for
// its symbols.
MemoryEstimate memory_need(const Module& module, const InstanceOptions& room, const Function& function,
                           std::span<const int64_t> numbers);

}  // namespace ingot
