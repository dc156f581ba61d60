#include "backends/platforms.h"

#include "backends/gpu/metal/metal.h"
#include "backends/gpu/vulkan/vulkan.h"

namespace ingot {

using enum gpu::Platform;

std::vector<gpu::Platform> present_platforms() {
  if (gpu::metal::is_present()) return {kMetal, kVulkan};
  return {kVulkan};
}

std::string_view name_of(gpu::Platform platform) { return platform == kMetal ? "metal" : "vulkan"; }

std::shared_ptr<gpu::Driver> load_driver(gpu::Platform platform) {
  return platform == kMetal ? gpu::metal::load_driver() : gpu::vulkan::load_driver();
}

}  // namespace ingot
