#include "backends/registry.h"

#include <unistd.h>

#include <fstream>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu_check.h"
#include "backends/platforms.h"
#include "backends/reference/reference_backend.h"
#include "base/notice.h"
#include "base/strings.h"

namespace ingot {
namespace {

// The number after `key` in a file that has a name and a number on each line.
std::optional<int64_t> listed_number(const char* path, std::string_view key) {
  std::ifstream file(path);
  std::string name, rest;
  for (int64_t number = 0; file >> name >> number; std::getline(file, rest)) {
    if (name == key) return number;
  }
  return std::nullopt;
}

int64_t available_host_memory() {
  const std::optional<int64_t> kibibytes = listed_number("/proc/meminfo", "MemAvailable:");
  const int64_t available =
      kibibytes ? *kibibytes * 1024 : ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  int64_t limit = 0;  // the file says "max" if the container has none
  std::ifstream("/sys/fs/cgroup/memory.max") >> limit;
  if (limit == 0) return available;
  return std::min(available, limit - listed_number("/sys/fs/cgroup/memory.stat", "anon").value_or(0));
}

OpenedDevice on_host(std::unique_ptr<Backend> backend) {
  return {std::move(backend), false, available_host_memory()};
}

std::shared_ptr<const gpu::Driver> driver_for(gpu::Platform platform, const DeviceRequest& request) {
  return request.driver ? request.driver : load_driver(platform);
}

OpenedDevice open_gpu(const gpu::Driver& driver, size_t index, const gpu::Properties& device) {
  std::unique_ptr<gpu::Device> opened = driver.open(index);
  const conformance::Verdicts verdicts = verdicts_for(*opened, when_to_check(device));
  return {make_checked_backend(std::move(opened), str("{}:{}", name_of(device.platform), index), verdicts),
          !device.is_software(), device.free_memory};
}

OpenedDevice open_named_gpu(gpu::Platform platform, int64_t index, const DeviceRequest& request) {
  const auto driver = driver_for(platform, request);
  const std::vector<gpu::Properties> devices = driver->devices();
  if (index >= std::ssize(devices)) {
    std::vector<std::string> names = {"cpu"};
    for (size_t i = 0; i < devices.size(); ++i)
      names.push_back(str("{}:{} ({})", name_of(platform), i, devices[i].name));
    refuse("there is no device {}:{}. Choose from: {}", name_of(platform), index, join(names, ", "));
  }
  if (request.bytes_needed > devices[index].free_memory) {
    refuse("{} has {} free, and this needs {}. Use a smaller --context, a quantized model or --device cpu",
           devices[index].name, human_bytes(devices[index].free_memory), human_bytes(request.bytes_needed));
  }
  return open_gpu(*driver, index, devices[index]);
}

// Nothing if no real GPU will do. Only the native platform is asked, since the other would offer the same
// GPUs.
std::optional<OpenedDevice> open_best_gpu(const DeviceRequest& request) {
  std::shared_ptr<const gpu::Driver> driver;
  try {
    driver = driver_for(present_platforms().front(), request);
  } catch (const InputError&) {
    return std::nullopt;  // a machine without a driver is nothing to warn about
  }
  const std::vector<gpu::Properties> devices = driver->devices();
  for (size_t index = 0; index < devices.size(); ++index) {
    const gpu::Properties& device = devices[index];
    if (device.is_software()) continue;
    if (request.bytes_needed > device.free_memory) {
      notice("Not using {}: it has {} free, and this needs {}.", device.name, human_bytes(device.free_memory),
             human_bytes(request.bytes_needed));
      continue;
    }
    try {
      return open_gpu(*driver, index, device);
    } catch (const std::runtime_error& error) {
      notice("Not using {}: {}.", device.name, error.what());
    }
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<Backend> open_backend(const DeviceRequest& request) { return open_measured(request).backend; }

bool leads_to_metal(const std::string& device) {
  return device == "auto" ? present_platforms().front() == gpu::Platform::kMetal
                          : device.starts_with(name_of(gpu::Platform::kMetal));
}

OpenedDevice open_measured(const DeviceRequest& request) {
  const std::string& name = request.device;
  if (name == "reference") return on_host(make_reference_backend());
  if (name == "auto") {
    if (auto gpu = open_best_gpu(request)) return std::move(*gpu);
  }
  if (name == "cpu" || name == "auto") return on_host(make_cpu_backend(request.threads));
  const size_t colon = name.find(':');
  const auto index = colon == std::string::npos ? 0 : parse_integer(name.substr(colon + 1));
  for (const gpu::Platform platform : {gpu::Platform::kVulkan, gpu::Platform::kMetal}) {
    if (name.substr(0, colon) == name_of(platform) && index && *index >= 0)
      return open_named_gpu(platform, *index, request);
  }
  refuse("there is no device called '{}'. Use auto, cpu, vulkan[:N], metal[:N] or reference", name);
}

}  // namespace ingot
