// What this processor offers.
#pragma once

#include <string>
#include <vector>

#include "backends/cpu/kernels.h"
#include "runtime/host_backend.h"

namespace ingot::cpu {

// Empty if the system does not tell.
std::string processor_name();
// Those that decide its kernels, as Linux spells them.
std::vector<std::string> processor_features();

// The kernels that it can run, fastest first. The last is the baseline.
std::vector<const Kernels*> usable_kernels();

// Memory that is streamed through. Where it can, the system backs it with huge pages, which spare a miss in
// the address translation every 4 KiB.
std::unique_ptr<HostBuffer> allocate_streamed(int64_t bytes);

// The cores that this process may use, counting hyperthreads as one, and no more than its container's quota.
int physical_cores();

// The bytes that the system, and this process's container, have available.
int64_t available_memory();

}  // namespace ingot::cpu
