#include "backends/gpu/vulkan/adapter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::gpu::vulkan {
namespace {

using Extensions = std::vector<VkExtensionProperties>;

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

constexpr uint32_t kAmd = 0x1002, kNvidia = 0x10de, kArm = 0x13b5, kQualcomm = 0x5143, kIntel = 0x8086;

// The structures of the features that variants need. Vulkan 1.3 has the first two from older extensions.
struct Features {
  // Chains those that the adapter has.
  explicit Features(const Adapter& adapter) {
    if (adapter.controls_subgroups) chain(head, subgroups);
    if (adapter.has_dot_products) chain(head, dots);
    if (adapter.gives_statistics) chain(head, statistics);
    if (adapter.has_matrices) {
      chain(head, v12);
      chain(head, maintenance);
      chain(head, matrices);
    }
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceMaintenance4Features maintenance{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
};

DeviceKind kind_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return DeviceKind::kDiscrete;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return DeviceKind::kIntegrated;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return DeviceKind::kVirtual;
    default: return DeviceKind::kSoftware;
  }
}

// The largest tile of f16 with f32 sums whose sides are 8 or 16. False if there is none.
bool choose_tile(const Api& api, Adapter& adapter) {
  const auto shapes = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](auto... out) { api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(adapter.handle, out...); },
      {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  std::array<uint32_t, 3> best{};
  for (const auto& shape : shapes) {
    const bool types = shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == shape.AType &&
                       shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == shape.CType;
    const std::array sides = {shape.MSize, shape.NSize, shape.KSize};
    if (types && shape.scope == VK_SCOPE_SUBGROUP_KHR &&
        std::ranges::all_of(sides, [](uint32_t side) { return side == 8 || side == 16; }) &&
        std::cmp_greater_equal(shape.MSize * shape.NSize, adapter.properties.subgroup_size)) {
      best = std::max(best, sides);
    }
  }
  adapter.properties.matrix_size = static_cast<int>(best[0]);
  adapter.properties.matrix_across = static_cast<int>(best[1]);
  adapter.properties.matrix_depth = static_cast<int>(best[2]);
  return best[0] > 0;
}

// What a device says of its subgroups and its dot products.
struct Arithmetic {
  Arithmetic(const Api& api, const Adapter& adapter) {
    VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    chain(head, subgroups);
    if (adapter.controls_subgroups) chain(head, sizes);
    if (adapter.has_dot_products) chain(head, dots);
    api.vkGetPhysicalDeviceProperties2(adapter.handle, &head);
    if (!adapter.controls_subgroups) sizes.minSubgroupSize = sizes.maxSubgroupSize = subgroups.subgroupSize;
  }

  DotProducts fast_dots() const {
    if (dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated) return kMixedDots;
    return dots.integerDotProduct4x8BitPackedSignedAccelerated ? kSignedDots : kNoDots;
  }

  VkPhysicalDeviceSubgroupProperties subgroups{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
};

std::string_view family_of(const Adapter& adapter, const Arithmetic& arithmetic) {
  switch (adapter.vendor) {
    case kNvidia: return "nvidia";
    case kIntel: return "intel";
    case kQualcomm: return "adreno";
    case kArm: return "mali";
    // RDNA brought subgroups of 32, and its third generation both mixed signs and matrix units.
    case kAmd:
      return arithmetic.sizes.minSubgroupSize > 32  ? "gcn"
             : arithmetic.fast_dots() == kMixedDots ? "rdna3"
                                                    : "rdna";
    // A software driver stands in for the GPU that is measured.
    default: return adapter.properties.is_software() ? "nvidia" : "other";
  }
}

void read_features(const Api& api, const Extensions& extensions, Adapter& adapter) {
  const bool is_recent = adapter.version >= VK_API_VERSION_1_3;
  adapter.controls_subgroups =
      is_recent || has_extension(extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  adapter.has_dot_products =
      is_recent || has_extension(extensions, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  adapter.has_matrices = is_recent && has_extension(extensions, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  adapter.gives_statistics = environment("INGOT_VULKAN_STATISTICS").value_or("0") != "0" &&
                             has_extension(extensions, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  Features has(adapter);
  api.vkGetPhysicalDeviceFeatures2(adapter.handle, &has.head);
  const Arithmetic arithmetic(api, adapter);
  const VkPhysicalDeviceSubgroupSizeControlProperties& sizes = arithmetic.sizes;
  Properties& properties = adapter.properties;
  const std::string_view family = family_of(adapter, arithmetic);
  properties.tuning = tuning_for(family);
  if (family != "nvidia") properties.tuning.dot_products = arithmetic.fast_dots();
  // lavapipe gives each lane one term of every sum.
  if (properties.is_software() && properties.tuning.row_lanes > 0) properties.tuning.row_lanes = 8;

  adapter.controls_subgroups = has.subgroups.subgroupSizeControl && has.subgroups.computeFullSubgroups;
  adapter.has_dot_products = has.dots.shaderIntegerDotProduct;
  // A reported width is not enough: some drivers run other widths unless each pipeline demands one. The GPUs
  // of two vendors have only one.
  const bool fixed_width = adapter.controls_subgroups
                               ? sizes.minSubgroupSize == sizes.maxSubgroupSize ||
                                     (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0
                               : adapter.vendor == kArm || adapter.vendor == kNvidia;
  constexpr VkSubgroupFeatureFlags kOperations =
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if (!fixed_width || (arithmetic.subgroups.supportedOperations & kOperations) != kOperations ||
      (arithmetic.subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 || adapter.is_portability) {
    adapter.has_matrices = false;
    return;
  }
  properties.features = kSubgroups | (adapter.has_dot_products ? kIntegerDot : kBaseline);
  // Intel's lanes share one file of registers, so fewer of them have more each.
  const uint32_t wanted = adapter.vendor == kIntel ? 8 : 32;
  properties.subgroup_size =
      static_cast<int>(std::clamp(wanted, sizes.minSubgroupSize, sizes.maxSubgroupSize));
  adapter.chooses_subgroup_size =
      adapter.controls_subgroups && sizes.minSubgroupSize != sizes.maxSubgroupSize;
  if (adapter.chooses_subgroup_size) {
    const int64_t most = int64_t{sizes.maxComputeWorkgroupSubgroups} * properties.subgroup_size;
    properties.largest_group = static_cast<int>(std::min<int64_t>(properties.largest_group, most));
  }
  // lavapipe 26.2 offers matrices with subgroups of 16 too, but crashes when it compiles their product.
  const bool matrices_crash = adapter.vendor == VK_VENDOR_ID_MESA && properties.subgroup_size > 8;
  // AMD's own drivers offer them on every GPU, and imitate them slowly. So does Mesa's for Intel, whose
  // integrated GPUs have had them since they gave up subgroups of 8.
  const bool matrices_are_imitated =
      family == "gcn" || family == "rdna" ||
      (family == "intel" && properties.kind == DeviceKind::kIntegrated && sizes.minSubgroupSize == 8);
  adapter.has_matrices = has.matrices.cooperativeMatrix && has.v12.shaderFloat16 &&
                         has.v12.vulkanMemoryModel && has.v12.vulkanMemoryModelDeviceScope &&
                         has.maintenance.maintenance4 && !matrices_crash && !matrices_are_imitated &&
                         choose_tile(api, adapter);
  if (adapter.has_matrices) properties.features |= kMatrixUnits;
}

// For a driver that does not tell. `ingot doctor --tune` finds the number that works best.
int guess_compute_units(uint32_t vendor, const Properties& device) {
  // Intel's cards, by their Xe cores.
  constexpr auto kCards = std::to_array<std::pair<std::string_view, int>>(
      {{"A770", 32}, {"A750", 28}, {"A580", 24}, {"A380", 8}, {"A310", 6}, {"B580", 20}, {"B570", 18}});
  for (const auto& [model, cores] : kCards) {
    if (vendor == kIntel && device.name.find(model) != kNowhere) return cores;
  }
  return device.kind == DeviceKind::kIntegrated ? 8 : 16;
}

std::string describe_driver(const Api& api, VkPhysicalDevice handle,
                            const VkPhysicalDeviceProperties& device) {
  const std::string version =
      str("Vulkan {}.{}", VK_API_VERSION_MAJOR(device.apiVersion), VK_API_VERSION_MINOR(device.apiVersion));
  if (device.apiVersion < VK_API_VERSION_1_2) return str("{:#x}, {}", device.driverVersion, version);
  VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  chain(head, driver);
  api.vkGetPhysicalDeviceProperties2(handle, &head);
  return str("{} {}, {}", std::string_view(driver.driverName), std::string_view(driver.driverInfo), version);
}

std::string identity_of(const VkPhysicalDeviceProperties& device) {
  std::string identity = str("{:04x}:{:04x}:{:08x}:", device.vendorID, device.deviceID, device.driverVersion);
  for (const uint8_t byte : device.pipelineCacheUUID) identity += str("{:02x}", byte);
  return identity;
}

void lower_to_minimum(Properties& properties) {
  properties.largest_binding = 128 << 20;
  properties.shared_memory = 16 << 10;
  properties.largest_group = 128;
}

void read_limits(const Api& api, const Extensions& extensions, Adapter& adapter) {
  VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceShaderCorePropertiesAMD older_amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
  VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM arm{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM};
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) chain(head, older_amd);
  if (has_extension(extensions, VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME)) chain(head, arm);
  if (has_extension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(head, nvidia);
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(head, amd);
  api.vkGetPhysicalDeviceProperties2(adapter.handle, &head);

  const VkPhysicalDeviceLimits& limits = head.properties.limits;
  uint32_t units = std::max({nvidia.shaderSMCount, amd.activeComputeUnitCount, arm.shaderCoreCount});
  if (units == 0)
    units = older_amd.shaderEngineCount * older_amd.shaderArraysPerEngineCount *
            older_amd.computeUnitsPerShaderArray;
  adapter.vendor = head.properties.vendorID;
  adapter.version = head.properties.apiVersion = std::min(head.properties.apiVersion, api.newest_version);
  adapter.most_bindings =
      std::min(limits.maxPerStageDescriptorStorageBuffers, limits.maxDescriptorSetStorageBuffers);
  adapter.properties = {
      .name = head.properties.deviceName,
      .driver = describe_driver(api, adapter.handle, head.properties),
      .identity = identity_of(head.properties),
      .kind = kind_of(head.properties.deviceType),
      // Every device can allocate this much at once, and offsets within it fit 32 bits with room to spare.
      .largest_binding = std::min<int64_t>(limits.maxStorageBufferRange, int64_t{1} << 30),
      .shared_memory = static_cast<int>(limits.maxComputeSharedMemorySize),
      .largest_group = static_cast<int>(
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0])),
      .compute_units = static_cast<int>(units)};
  if (units == 0) adapter.properties.compute_units = guess_compute_units(adapter.vendor, adapter.properties);
  adapter.seconds_per_tick = limits.timestampComputeAndGraphics ? limits.timestampPeriod * 1e-9 : 0;
  adapter.is_portability = has_extension(extensions, kPortabilitySubset);
}

void read_memory(const Api& api, const Extensions& extensions, Adapter& adapter) {
  VkPhysicalDeviceMemoryProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  const bool has_budget = has_extension(extensions, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  if (has_budget) chain(head, budget);
  api.vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &head);
  adapter.memory = head.memoryProperties;
  for (uint32_t heap = 0; heap < adapter.memory.memoryHeapCount; ++heap) {
    if ((adapter.memory.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    // A budget includes what this process holds already, such as another model.
    const VkDeviceSize total = has_budget ? budget.heapBudget[heap] : adapter.memory.memoryHeaps[heap].size;
    const VkDeviceSize bytes = total - std::min(total, budget.heapUsage[heap]);
    adapter.properties.free_memory = std::max(adapter.properties.free_memory, static_cast<int64_t>(bytes));
  }
}

}  // namespace

std::vector<Adapter> find_adapters(const Api& api) {
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(
           [&](auto... out) { api.vkEnumeratePhysicalDevices(api.instance, out...); })) {
    const Extensions extensions = enumerate<VkExtensionProperties>(
        [&](auto... out) { api.vkEnumerateDeviceExtensionProperties(handle, nullptr, out...); });
    const auto families = enumerate<VkQueueFamilyProperties>(
        [&](auto... out) { api.vkGetPhysicalDeviceQueueFamilyProperties(handle, out...); });
    const auto computes = [](const auto& family) { return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; };
    // A queue without graphics leaves the desktop responsive.
    auto family = std::ranges::find_if(families, [&](const auto& each) {
      return computes(each) && (each.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0;
    });
    if (family == families.end()) family = std::ranges::find_if(families, computes);

    Adapter adapter{.handle = handle, .queue_family = static_cast<uint32_t>(family - families.begin())};
    read_limits(api, extensions, adapter);
    if (family == families.end() || adapter.version < VK_API_VERSION_1_1) continue;
    read_memory(api, extensions, adapter);
    if (api.keeps_to_minimum) {
      lower_to_minimum(adapter.properties);
    } else {
      read_features(api, extensions, adapter);
    }
    adapters.push_back(std::move(adapter));
  }
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) { return adapter.properties.kind; });
  return adapters;
}

VkDevice create_device(const Api& api, const Adapter& adapter) {
  if (adapter.most_bindings < kMostBindings) {
    refuse("{} gives a shader {} buffers, and Ingot's need {}. Use --device cpu", adapter.properties.name,
           adapter.most_bindings, kMostBindings);
  }
  Features wanted(adapter);
  wanted.subgroups.subgroupSizeControl = wanted.subgroups.computeFullSubgroups = VK_TRUE;
  wanted.dots.shaderIntegerDotProduct = wanted.statistics.pipelineExecutableInfo = VK_TRUE;
  wanted.matrices.cooperativeMatrix = wanted.v12.shaderFloat16 = wanted.v12.vulkanMemoryModel = VK_TRUE;
  wanted.v12.vulkanMemoryModelDeviceScope = VK_TRUE;  // which is then the scope of a plain atomicAdd
  wanted.maintenance.maintenance4 = VK_TRUE;

  std::vector<const char*> extensions;
  if (adapter.version < VK_API_VERSION_1_3) {
    if (adapter.controls_subgroups) extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    if (adapter.has_dot_products) extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  }
  if (adapter.has_matrices) extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  if (adapter.gives_statistics) extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  if (adapter.is_portability) extensions.push_back(kPortabilitySubset);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &wanted.head,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  api.check(api.vkCreateDevice(adapter.handle, &info, nullptr, &device), "opening the device");
  return device;
}

}  // namespace ingot::gpu::vulkan
