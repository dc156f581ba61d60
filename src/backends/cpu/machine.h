// What this processor offers.
#pragma once

#include <string>
#include <vector>

#include "backends/cpu/kernels.h"
#include "runtime/host_backend.h"

namespace ingot::cpu {

// The features that decide its kernels, as Linux spells them.
std::vector<std::string> processor_features();

// The kernels that it can run, fastest first. The last is the baseline.
std::vector<const Kernels*> usable_kernels();

// Memory that is streamed through. Where it can, the system backs it with huge pages, which spare a miss in
// the address translation every 4 KiB.
std::unique_ptr<HostBuffer> allocate_streamed(int64_t bytes);

}  // namespace ingot::cpu
