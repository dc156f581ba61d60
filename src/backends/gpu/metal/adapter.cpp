#include "backends/gpu/metal/adapter.h"

#include <algorithm>

#include "backends/gpu/metal/pipeline.h"
#include "base/error.h"
#include "os/machine.h"
#include "os/memory.h"

namespace ingot::gpu::metal {
namespace {

constexpr int kAppleSubgroupSize = 32;

// Only a pipeline tells how wide a GPU's SIMD-groups are.
constexpr Shader kProbe{.name = "probe", .needs = kSubgroups, .msl = R"(#include <metal_stdlib>
[[max_total_threads_per_threadgroup(CONSTANT_0)]] kernel void ingot_probe(
    device float* values [[buffer(0)]],
    uint lane [[thread_index_in_simdgroup]]) {
  values[lane] = metal::simd_sum(values[lane]);
}
)"};

// Metal does not tell. Failing the system's word, these are the fewest cores that each kind of chip has.
int guess_compute_units(const std::string& name) {
  if (!name.starts_with("Apple")) return 16;
  if (const int cores = os::apple_gpu_cores(); cores > 0) return cores;
  return name.ends_with("Ultra") ? 48 : name.ends_with("Max") ? 24 : name.ends_with("Pro") ? 14 : 7;
}

void read_features(Id device, Properties& properties) {
  if (api().supports_family(device, kFamilyApple7) != 0) {
    properties.features = kSubgroups | kMatrixUnits;
    // This method came with macOS 14, as MSL 3.1 did.
    if (api().responds_to(device, api().architecture.selector) != 0) properties.features |= kBfloat;
    properties.subgroup_size = kAppleSubgroupSize;
    properties.matrix_size = 8;
    properties.largest_group = 512;
  } else if (api().supports_family(device, kFamilyMetal3) != 0) {  // which does not imply matrices
    const auto threads = static_cast<uint32_t>(properties.largest_group);
    if (const auto probe = build_pipeline(device, kProbe, {&threads, 1})) {
      properties.features = kSubgroups;
      properties.subgroup_size = *probe->subgroup_size;
    }
  }
}

Adapter examine(Id device, const std::string& system) {
  const Api& mtl = api();
  const std::string name = from_ns_string(mtl.name(device));
  const bool is_unified = mtl.has_unified_memory(device) != 0;
  const bool is_virtual = name.find("Paravirtual") != std::string::npos;
  const bool is_apple = mtl.supports_family(device, kFamilyApple1) != 0;
  const auto free_memory = static_cast<int64_t>(mtl.working_set_size(device) - mtl.allocated_size(device));
  Properties properties{
      .platform = Platform::kMetal,
      .name = name,
      .driver = "Metal, macOS " + system,
      .identity = system,  // drivers come with the system, whose version names its build
      .kind = is_virtual   ? DeviceKind::kVirtual
              : is_unified ? DeviceKind::kIntegrated
                           : DeviceKind::kDiscrete,
      .free_memory = std::max<int64_t>(free_memory, 0),
      .largest_binding = static_cast<int64_t>(std::min<uint64_t>(mtl.max_buffer_length(device), 1 << 30)),
      .shared_memory = static_cast<int>(mtl.max_threadgroup_memory(device)),
      // Devices allow more, but only to kernels that need few registers.
      .largest_group = 256,
      .compute_units = guess_compute_units(name),
      .tuning = tuning_for(is_apple                    ? "apple"
                           : name.starts_with("AMD")   ? "gcn"
                           : name.starts_with("Intel") ? "intel"
                                                       : "other")};
  read_features(device, properties);
  return {.device = retained(device),
          .properties = std::move(properties),
          .has_unified_memory = is_unified,
          .is_apple_silicon = is_apple && !is_virtual,
          // Under Rosetta the system reports smaller pages than an Apple GPU has.
          .page_size = std::max<int64_t>(os::page_size(), is_apple ? 16 << 10 : 0)};
}

}  // namespace

std::vector<Adapter> find_adapters() {
  const Pool pool;
  const Api& mtl = api();
  std::string system = from_ns_string(mtl.system_version(mtl.process_info(mtl.find_class("NSProcessInfo"))));
  if (system.starts_with("Version ")) system.erase(0, system.find(' ') + 1);
  const Owned devices(mtl.copy_all_devices());
  std::vector<Adapter> adapters;
  for (uint64_t index = 0; devices && index < mtl.count(devices.get()); ++index) {
    Id device = mtl.object_at(devices.get(), index);
    if (mtl.responds_to(device, mtl.supports_family.selector) == 0)
      refuse("Metal in macOS {} is too old. Update to 10.15 or later, or use --device cpu", system);
    adapters.push_back(examine(device, system));
  }
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) {
    return std::pair(adapter.properties.kind, -adapter.properties.free_memory);
  });
  return adapters;
}

}  // namespace ingot::gpu::metal
