// Command buffers, and the recordings that dispatch pipelines.
#pragma once

#include "backends/gpu/vulkan/context.h"

namespace ingot::gpu::vulkan {

struct VulkanRecording : Recording {
  Owned<VkDescriptorPool> descriptors;
  Owned<VkCommandPool> pool;
  VkCommandBuffer commands = VK_NULL_HANDLE;
};

// With `timestamps`, one is written before the first dispatch and one after each.
std::unique_ptr<VulkanRecording> record_dispatches(const Context& context,
                                                   std::span<const Dispatch> dispatches,
                                                   VkQueryPool timestamps);

Owned<VkCommandPool> make_command_pool(const Context& context);
VkCommandBuffer allocate_commands(const Context& context, VkCommandPool pool);
void begin_commands(const Context& context, VkCommandBuffer commands, VkCommandBufferUsageFlags usage);

// Makes what the `before` stages wrote visible to the `after` stages.
void barrier(const Api& api, VkCommandBuffer commands, VkPipelineStageFlags before,
             VkPipelineStageFlags after);

inline constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
inline constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
inline constexpr VkPipelineStageFlags kHost = VK_PIPELINE_STAGE_HOST_BIT;

}  // namespace ingot::gpu::vulkan
