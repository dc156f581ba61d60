#pragma once

#include "backends/gpu/device.h"
#include "backends/gpu/metal/api.h"

namespace ingot::gpu::metal {

// A GPU, and how it is to be used.
struct Adapter {
  std::shared_ptr<Object> device;
  Properties properties;
  bool has_unified_memory = false;
  // And no virtual one. Only those get a concurrent encoder, in which AMD's barriers leave stale data, and
  // untracked buffers, residency sets and an archive.
  bool is_apple_silicon = false;
  int64_t page_size = 0;

  uint64_t tracking() const { return is_apple_silicon ? kUntracked : 0; }
};

// Discrete GPUs first, and among equals the one with the most memory.
std::vector<Adapter> find_adapters();

}  // namespace ingot::gpu::metal
