// Vulkan devices, through a loader that is opened at run time: Ingot starts on machines that have none.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu::vulkan {

class Driver {
 public:
  virtual ~Driver() = default;

  // Discrete GPUs first and software drivers last.
  virtual std::vector<Properties> devices() const = 0;
  virtual std::unique_ptr<Device> open(size_t index) const = 0;
};

// Refuses, with the remedy, if there is no loader or no driver.
std::shared_ptr<Driver> load_driver();

}  // namespace ingot::gpu::vulkan
