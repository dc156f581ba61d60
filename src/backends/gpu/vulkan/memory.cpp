#include "backends/gpu/vulkan/memory.h"

namespace ingot::gpu::vulkan {
namespace {

// Devices may allow only 4096 allocations, and each takes a fraction of a millisecond.
constexpr int64_t kBlockBytes = 32 << 20;
constexpr int64_t kLargestBlock = 1 << 30;  // which every device allows

}  // namespace

std::unique_ptr<VulkanBuffer> Allocator::on_device(int64_t bytes) {
  VkMemoryRequirements needs;
  auto buffer = create_buffer(bytes, needs);
  const auto size = static_cast<int64_t>(needs.size);
  int64_t offset = round_up(block_used_, std::max(kTensorAlignment, static_cast<int64_t>(needs.alignment)));
  const bool fits = offset + size <= block_bytes_;
  // A block's unused end is lost, so it must be much larger than what is cut from it.
  const int64_t next_block = std::clamp(expected_, kBlockBytes, kLargestBlock);
  const bool ends_expected = size <= expected_ && expected_ <= kLargestBlock;
  expected_ = std::max<int64_t>(expected_ - size, 0);
  if (!fits && size > next_block / 8 && !ends_expected) {
    buffer->memory = allocate(size, needs.memoryTypeBits, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0);
    offset = 0;
  } else {
    if (!fits) {
      block_ = allocate(next_block, needs.memoryTypeBits, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0);
      block_bytes_ = next_block;
      offset = 0;
    }
    block_used_ = offset + size;
    buffer->memory = block_;
  }
  const Api& api = *context_.api;
  api.check(api.vkBindBufferMemory(context_.device, buffer->handle.get(), buffer->memory.get(), offset),
            "allocating");
  return buffer;
}

std::unique_ptr<VulkanBuffer> Allocator::for_staging(int64_t bytes) const {
  VkMemoryRequirements needs;
  auto buffer = create_buffer(bytes, needs);
  buffer->memory = allocate(static_cast<int64_t>(needs.size), needs.memoryTypeBits,
                            VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                            VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  const Api& api = *context_.api;
  api.check(api.vkBindBufferMemory(context_.device, buffer->handle.get(), buffer->memory.get(), 0),
            "allocating");
  void* mapped = nullptr;
  api.check(api.vkMapMemory(context_.device, buffer->memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped),
            "mapping memory");
  buffer->mapped = static_cast<std::byte*>(mapped);
  return buffer;
}

std::unique_ptr<VulkanBuffer> Allocator::create_buffer(int64_t bytes, VkMemoryRequirements& needs) const {
  const Api& api = *context_.api;
  auto buffer = std::make_unique<VulkanBuffer>();
  buffer->handle = context_.make(
      api.vkCreateBuffer, api.vkDestroyBuffer,
      {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
       .size = static_cast<VkDeviceSize>(round_up(std::max<int64_t>(bytes, 1), kTensorAlignment)),
       .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                VK_BUFFER_USAGE_TRANSFER_DST_BIT},
      "allocating");
  api.vkGetBufferMemoryRequirements(context_.device, buffer->handle.get(), &needs);
  return buffer;
}

Owned<VkDeviceMemory> Allocator::allocate(int64_t bytes, uint32_t allowed_types,
                                          VkMemoryPropertyFlags required,
                                          VkMemoryPropertyFlags preferred) const {
  const Api& api = *context_.api;
  const VkPhysicalDeviceMemoryProperties& memory = context_.adapter.memory;
  for (const VkMemoryPropertyFlags flags : {required | preferred, required}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed_types >> type & 1) == 0 || (memory.memoryTypes[type].propertyFlags & flags) != flags)
        continue;
      return context_.make(api.vkAllocateMemory, api.vkFreeMemory,
                           {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                            .allocationSize = static_cast<VkDeviceSize>(bytes),
                            .memoryTypeIndex = type},
                           "allocating");
    }
  }
  fail("{} has no suitable kind of memory. Use --device cpu", context_.adapter.properties.name);
}

}  // namespace ingot::gpu::vulkan
