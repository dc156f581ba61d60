#include "backends/registry.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu_check.h"
#include "backends/platforms.h"
#include "backends/reference/reference_backend.h"
#include "base/notice.h"
#include "base/strings.h"
#include "os/memory.h"

namespace ingot {
namespace {

std::shared_ptr<const gpu::Driver> driver_for(gpu::Platform platform, const DeviceRequest& request) {
  return request.driver ? request.driver : load_driver(platform);
}

constexpr const char* kHostTitle = "the CPU";

// One device, not yet opened.
struct Candidate {
  std::string title;
  int64_t free_memory = 0;
  bool is_gpu = false;
  std::function<std::unique_ptr<Backend>()> open;
};

Candidate cpu_candidate(int threads) {
  return {kHostTitle, os::available_memory(), false, [threads] { return make_cpu_backend(threads); }};
}

int64_t usable_memory(const gpu::Properties& device) {
  constexpr int64_t kMost = int64_t{1} << 40;
  const std::optional<std::string> limit = environment("INGOT_GPU_MEMORY_KB");
  if (!limit) return device.free_memory;
  const std::optional<int64_t> kilobytes = parse_integer(*limit);
  if (!kilobytes || *kilobytes < 0)
    refuse("INGOT_GPU_MEMORY_KB is '{}'. Set it to a whole number of kilobytes, or unset it", *limit);
  return std::min(device.free_memory, std::min(*kilobytes, kMost) * 1000);
}

Candidate gpu_candidate(const std::shared_ptr<const gpu::Driver>& driver, size_t index, int threads) {
  const gpu::Properties device = driver->devices()[index];
  return {device.name, usable_memory(device), !device.is_software(), [=] {
            std::unique_ptr<gpu::Device> opened = driver->open(index);
            const conformance::Verdicts verdicts = verdicts_for(*opened, when_to_check(device));
            auto backend = make_checked_backend(std::move(opened),
                                                str("{}:{}", name_of(device.platform), index), verdicts);
            backend->overflow = [threads] { return make_cpu_backend(threads); };
            return backend;
          }};
}

struct GpuName {
  gpu::Platform platform;
  int64_t index;
};

// Nothing for the names of the host's back ends.
std::optional<GpuName> parse_name(std::string_view name) {
  if (name == "cpu" || name == "reference") return std::nullopt;
  const size_t colon = name.find(':');
  const auto index = colon == std::string::npos ? 0 : parse_integer(name.substr(colon + 1));
  for (const gpu::Platform platform : {gpu::Platform::kVulkan, gpu::Platform::kMetal}) {
    if (name.substr(0, colon) == name_of(platform) && index && *index >= 0) return GpuName{platform, *index};
  }
  refuse("there is no device called '{}'. Use auto, cpu, vulkan[:N], metal[:N] or reference", name);
}

Candidate named_candidate(std::string_view name, const DeviceRequest& request) {
  if (name == "cpu") return cpu_candidate(request.threads);
  if (name == "reference") return {kHostTitle, os::available_memory(), false, make_reference_backend};
  const auto [platform, index] = parse_name(name).value();
  const auto driver = driver_for(platform, request);
  const std::vector<gpu::Properties> devices = driver->devices();
  if (index < std::ssize(devices)) return gpu_candidate(driver, index, request.threads);
  std::vector<std::string> names = {"cpu"};
  for (size_t i = 0; i < devices.size(); ++i)
    names.push_back(str("{}:{} ({})", name_of(platform), i, devices[i].name));
  refuse("there is no device {}:{}. Choose from: {}", name_of(platform), index, join(names, ", "));
}

// Only the native platform is asked, since the other would offer the same GPUs.
std::vector<Candidate> real_gpus(const DeviceRequest& request) {
  std::shared_ptr<const gpu::Driver> driver;
  try {
    driver = driver_for(present_platforms().front(), request);
  } catch (const InputError&) {
    return {};  // a machine without a driver is nothing to warn about
  }
  std::vector<Candidate> found;
  const std::vector<gpu::Properties> devices = driver->devices();
  for (size_t index = 0; index < devices.size(); ++index) {
    if (!devices[index].is_software()) found.push_back(gpu_candidate(driver, index, request.threads));
  }
  return found;
}

// Opens the first, and leaves each of the others to be opened when layers overflow the one before it.
OpenedDevice open_chain(std::vector<Candidate> chain) {
  OpenedDevice first{chain[0].open(), chain[0].is_gpu, chain[0].free_memory, chain.size() > 1};
  if (!first.is_shared) return first;
  first.backend->room = first.free_memory;
  chain.erase(chain.begin());
  for (const Candidate& later : chain) first.free_memory += later.free_memory;
  first.backend->overflow = [chain] { return open_chain(chain).backend; };
  return first;
}

// Says why if it does not open.
std::optional<OpenedDevice> try_chain(const std::vector<Candidate>& chain) {
  try {
    return open_chain(chain);
  } catch (const std::runtime_error& error) {
    notice("Not using {}: {}.", chain[0].title, error.what());
    return std::nullopt;
  }
}

OpenedDevice open_best(const DeviceRequest& request) {
  std::vector<Candidate> small;
  for (const Candidate& gpu : real_gpus(request)) {
    if (request.bytes_needed > gpu.free_memory) {
      small.push_back(gpu);
    } else if (auto opened = try_chain({gpu})) {
      return std::move(*opened);
    }
  }
  std::erase_if(small, [](const Candidate& gpu) { return !try_chain({gpu}); });
  for (const Candidate& gpu : small) {
    notice("{} has {} free, and this needs {}.", gpu.title, human_bytes(gpu.free_memory),
           human_bytes(request.bytes_needed));
  }
  small.push_back(cpu_candidate(request.threads));
  return open_chain(small);
}

}  // namespace

std::unique_ptr<Backend> open_backend(const DeviceRequest& request) { return open_measured(request).backend; }

void check_device_spelling(const std::string& device) {
  if (device == "auto") return;
  for (const std::string_view name : split(device, ',')) parse_name(name);
}

bool leads_to_metal(const std::string& device) {
  return device == "auto" ? present_platforms().front() == gpu::Platform::kMetal
                          : device.starts_with(name_of(gpu::Platform::kMetal));
}

OpenedDevice open_measured(const DeviceRequest& request) {
  if (request.device == "auto") return open_best(request);
  std::vector<Candidate> chain;
  std::vector<std::string> titles;
  int64_t free = 0;
  for (const std::string_view name : split(request.device, ',')) {
    const Candidate& added = chain.emplace_back(named_candidate(name, request));
    titles.push_back(added.title);
    free += added.free_memory;
  }
  // The CPU reads weights from their file, so it needs no room for all of them at once.
  if (request.bytes_needed > free && titles.back() != kHostTitle) {
    refuse("{} has {} free, and this needs {}. Use a smaller --context, a quantized model or --device {},cpu",
           join(titles, " with "), human_bytes(free), human_bytes(request.bytes_needed), request.device);
  }
  return open_chain(chain);
}

}  // namespace ingot
