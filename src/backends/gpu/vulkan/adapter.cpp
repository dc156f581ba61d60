#include "backends/gpu/vulkan/adapter.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::gpu::vulkan {
namespace {

using Extensions = std::vector<VkExtensionProperties>;

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

// The feature structures of Vulkan 1.3, chained. Variants need that version; baseline kernels need only 1.1.
struct FeatureChain {
  explicit FeatureChain(bool with_matrices) {
    chain(head, v11);
    chain(head, v12);
    chain(head, v13);
    if (with_matrices) chain(head, matrices);
  }
  FeatureChain(const FeatureChain&) = delete;
  FeatureChain& operator=(const FeatureChain&) = delete;

  VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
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

int matrix_size(const Api& api, VkPhysicalDevice handle) {
  const auto shapes = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](auto... out) { api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(handle, out...); },
      {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  uint32_t best = 0;
  for (const auto& shape : shapes) {
    const bool types = shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == shape.AType &&
                       shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == shape.CType;
    const bool square = shape.MSize == shape.NSize && shape.MSize == shape.KSize;
    if (types && square && shape.scope == VK_SCOPE_SUBGROUP_KHR && (shape.MSize == 8 || shape.MSize == 16)) {
      best = std::max(best, shape.MSize);
    }
  }
  return static_cast<int>(best);
}

void read_features(const Api& api, const Extensions& extensions, Adapter& adapter) {
  FeatureChain has(has_extension(extensions, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME));
  api.vkGetPhysicalDeviceFeatures2(adapter.handle, &has.head);
  VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  chain(head, v11);
  chain(head, v13);
  api.vkGetPhysicalDeviceProperties2(adapter.handle, &head);

  // A reported width is not enough: some drivers run other widths unless each pipeline demands one.
  constexpr VkSubgroupFeatureFlags kOperations =
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const bool fixed_width = v13.minSubgroupSize == v13.maxSubgroupSize ||
                           (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  if (!fixed_width || !has.v13.subgroupSizeControl || !has.v13.computeFullSubgroups ||
      !has.v13.maintenance4 || (v11.subgroupSupportedOperations & kOperations) != kOperations ||
      adapter.is_portability) {
    return;
  }
  Properties& properties = adapter.properties;
  properties.features = kSubgroups;
  properties.subgroup_size = static_cast<int>(std::clamp(32U, v13.minSubgroupSize, v13.maxSubgroupSize));
  adapter.chooses_subgroup_size = v13.minSubgroupSize != v13.maxSubgroupSize;
  if (adapter.chooses_subgroup_size) {
    const int64_t most = int64_t{v13.maxComputeWorkgroupSubgroups} * properties.subgroup_size;
    properties.largest_group = static_cast<int>(std::min<int64_t>(properties.largest_group, most));
  }
  if (has.v13.shaderIntegerDotProduct) properties.features |= kIntegerDot;
  // lavapipe 26.2 offers matrices with subgroups of 16 too, but crashes when it compiles their product.
  const bool matrices_crash = head.properties.vendorID == VK_VENDOR_ID_MESA && properties.subgroup_size > 8;
  if (has.matrices.cooperativeMatrix && has.v12.shaderFloat16 && has.v12.vulkanMemoryModel &&
      has.v12.vulkanMemoryModelDeviceScope && !matrices_crash) {
    properties.matrix_size = matrix_size(api, adapter.handle);
    if (properties.matrix_size > 0) properties.features |= kMatrixUnits;
  }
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

// A bad value fails rather than refuses, since --device auto takes a refusal to mean that there is no driver.
bool wants_minimum_limits() {
  const std::optional<std::string> setting = environment("INGOT_VULKAN_LIMITS");
  if (setting && *setting != "minimum")
    fail("INGOT_VULKAN_LIMITS is '{}'. Set it to minimum, or unset it", *setting);
  return setting.has_value();
}

void lower_to_minimum(Properties& properties) {
  properties.largest_binding = 128 << 20;
  properties.shared_memory = 16 << 10;
  properties.largest_group = 128;
}

// Returns the API version.
uint32_t read_limits(const Api& api, const Extensions& extensions, Adapter& adapter) {
  VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  if (has_extension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(head, nvidia);
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(head, amd);
  api.vkGetPhysicalDeviceProperties2(adapter.handle, &head);

  const VkPhysicalDeviceLimits& limits = head.properties.limits;
  const uint32_t units = std::max(nvidia.shaderSMCount, amd.activeComputeUnitCount);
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
      .compute_units = units > 0 ? static_cast<int>(units) : 16};
  adapter.seconds_per_tick = limits.timestampComputeAndGraphics ? limits.timestampPeriod * 1e-9 : 0;
  adapter.is_portability = has_extension(extensions, kPortabilitySubset);
  return head.properties.apiVersion;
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
    const uint32_t version = read_limits(api, extensions, adapter);
    if (family == families.end() || version < VK_API_VERSION_1_1) continue;
    read_memory(api, extensions, adapter);
    if (wants_minimum_limits()) {
      lower_to_minimum(adapter.properties);
    } else if (version >= VK_API_VERSION_1_3) {
      read_features(api, extensions, adapter);
    }
    adapters.push_back(std::move(adapter));
  }
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) { return adapter.properties.kind; });
  return adapters;
}

VkDevice create_device(const Api& api, const Adapter& adapter) {
  const int features = adapter.properties.features;
  const bool matrices = (features & kMatrixUnits) != 0;
  FeatureChain wanted(matrices);
  wanted.v13.subgroupSizeControl = wanted.v13.computeFullSubgroups = wanted.v13.maintenance4 = VK_TRUE;
  wanted.v13.shaderIntegerDotProduct = (features & kIntegerDot) != 0;
  wanted.matrices.cooperativeMatrix = wanted.v12.shaderFloat16 = wanted.v12.vulkanMemoryModel = matrices;
  wanted.v12.vulkanMemoryModelDeviceScope = matrices;  // which is then the scope of a plain atomicAdd

  std::vector<const char*> extensions;
  if (matrices) extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  if (adapter.is_portability) extensions.push_back(kPortabilitySubset);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = features == kBaseline ? nullptr : &wanted.head,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  api.check(api.vkCreateDevice(adapter.handle, &info, nullptr, &device), "opening the device");
  return device;
}

}  // namespace ingot::gpu::vulkan
