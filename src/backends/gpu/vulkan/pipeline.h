#pragma once

#include "backends/gpu/vulkan/context.h"

namespace ingot::gpu::vulkan {

struct VulkanPipeline : Pipeline {
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

// Null if the driver refuses it.
std::unique_ptr<VulkanPipeline> build_pipeline(const Context& context, VkPipelineCache cache,
                                               const Shader& shader, std::span<const uint32_t> constants,
                                               size_t bindings);

}  // namespace ingot::gpu::vulkan
