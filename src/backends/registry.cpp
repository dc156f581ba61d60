#include "backends/registry.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/vulkan/vulkan.h"
#include "backends/reference/reference_backend.h"
#include "base/notice.h"
#include "base/strings.h"

namespace ingot {
namespace {

std::unique_ptr<Backend> open_gpu(const gpu::vulkan::Driver& driver, size_t index) {
  return make_gpu_backend(driver.open(index), str("vulkan:{}", index));
}

std::unique_ptr<Backend> open_vulkan(int64_t index, int64_t bytes_needed) {
  const auto driver = gpu::vulkan::load_driver();
  const std::vector<gpu::Properties> devices = driver->devices();
  if (index >= std::ssize(devices)) {
    std::vector<std::string> names = {"cpu"};
    for (size_t i = 0; i < devices.size(); ++i) names.push_back(str("vulkan:{} ({})", i, devices[i].name));
    refuse("there is no device vulkan:{}. Choose from: {}", index, join(names, ", "));
  }
  if (bytes_needed > devices[index].free_memory) {
    refuse("{} has {} free, and this needs {}. Use a smaller --context, a quantized model or --device cpu",
           devices[index].name, human_bytes(devices[index].free_memory), human_bytes(bytes_needed));
  }
  return open_gpu(*driver, index);
}

// Null if no real GPU will do.
std::unique_ptr<Backend> open_best_gpu(int64_t bytes_needed) {
  std::shared_ptr<gpu::vulkan::Driver> driver;
  try {
    driver = gpu::vulkan::load_driver();
  } catch (const InputError&) {
    return nullptr;  // a machine without Vulkan is nothing to warn about
  }
  const std::vector<gpu::Properties> devices = driver->devices();
  for (size_t index = 0; index < devices.size(); ++index) {
    const gpu::Properties& device = devices[index];
    if (device.is_software()) continue;
    if (bytes_needed > device.free_memory) {
      notice("Not using {}: it has {} free, and this needs {}.", device.name, human_bytes(device.free_memory),
             human_bytes(bytes_needed));
      continue;
    }
    try {
      return open_gpu(*driver, index);
    } catch (const std::runtime_error& error) {
      notice("Not using {}: {}.", device.name, error.what());
    }
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<Backend> open_backend(const DeviceRequest& request) {
  const std::string& name = request.device;
  if (name == "reference") return make_reference_backend();
  if (name == "auto") {
    if (auto backend = open_best_gpu(request.bytes_needed)) return backend;
  }
  if (name == "cpu" || name == "auto") return make_cpu_backend(request.threads);
  const auto index = name == "vulkan"              ? 0
                     : name.starts_with("vulkan:") ? parse_integer(name.substr(7))
                                                   : std::nullopt;
  if (index && *index >= 0) return open_vulkan(*index, request.bytes_needed);
  refuse("there is no device called '{}'. Use auto, cpu, vulkan, vulkan:N or reference", name);
}

}  // namespace ingot
