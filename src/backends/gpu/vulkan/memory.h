#pragma once

#include "backends/gpu/vulkan/context.h"

namespace ingot::gpu::vulkan {

struct VulkanBuffer : Buffer {
  Owned<VkDeviceMemory> memory;  // perhaps shared with other buffers
  Owned<VkBuffer> handle;
  std::byte* mapped = nullptr;  // of staging buffers
};

inline VkBuffer handle_of(const Region& region) {
  return static_cast<VulkanBuffer*>(region.buffer)->handle.get();
}

class Allocator {
 public:
  explicit Allocator(const Context& context) : context_(context) {}

  std::unique_ptr<VulkanBuffer> on_device(int64_t bytes);
  // So many bytes are about to be asked for, and may then share a few large blocks.
  void expect(int64_t bytes) { expected_ = bytes; }
  std::unique_ptr<VulkanBuffer> for_staging(int64_t bytes) const;

 private:
  std::unique_ptr<VulkanBuffer> create_buffer(int64_t bytes, VkMemoryRequirements& needs) const;
  Owned<VkDeviceMemory> allocate(int64_t bytes, uint32_t allowed_types, VkMemoryPropertyFlags required,
                                 VkMemoryPropertyFlags preferred) const;

  const Context& context_;
  // Small buffers are cut from a block, which is freed with the last of them.
  Owned<VkDeviceMemory> block_;
  int64_t block_bytes_ = 0;
  int64_t block_used_ = 0;
  int64_t expected_ = 0;
};

}  // namespace ingot::gpu::vulkan
