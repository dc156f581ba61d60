#pragma once

#include "runtime/backend.h"

namespace ingot {
namespace gpu {
class Driver;
}

struct DeviceRequest {
  std::string device = "auto";                // one of device_names(), or a list
  int threads = 0;                            // of the CPU back end; 0 lets it choose
  int64_t bytes_needed = 0;                   // weights, state and working memory
  std::shared_ptr<const gpu::Driver> driver;  // in place of the system's own
  bool splits_tensors = false;                // in place of layers
  int ways = 0;  // of that split, where `device` is "auto" or names the first; with 0, all that it leads to
};

// "auto" takes the best real GPU that has room and passes its self-check, never a software driver. If none
// has room, layers fill the GPUs in turn and then the CPU, as they do for a list such as
// "vulkan:0,vulkan:1,cpu". A device that is asked for by name is opened or refused, never replaced.
std::unique_ptr<Backend> open_backend(const DeviceRequest& request);

// The forms of a name, with commas, for help texts and messages.
std::string device_names();

// Refuses a name that no machine knows, for callers with a download or an export to do first. It opens
// nothing.
void check_device_spelling(const std::string& device);

// Whether the name leads to Metal, which uses weights in Layout::kRows where they lie. It opens nothing.
bool leads_to_metal(const std::string& device);

struct OpenedDevice {
  std::unique_ptr<Backend> backend;
  bool is_gpu = false;      // a real one, with memory of its own
  int64_t free_memory = 0;  // for the CPU, what the system and the container have available
  bool is_shared = false;   // layers may overflow to other devices, whose memory is counted too
  int ways = 1;  // the devices that share tensors, of which `free_memory` is the least that one has
};

// As open_backend(), for a caller that sizes its state to the device.
OpenedDevice open_measured(const DeviceRequest& request);

}  // namespace ingot
