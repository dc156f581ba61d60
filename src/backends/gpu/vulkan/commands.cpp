#include "backends/gpu/vulkan/commands.h"

#include "backends/gpu/vulkan/memory.h"
#include "backends/gpu/vulkan/pipeline.h"

namespace ingot::gpu::vulkan {
namespace {

VkDescriptorSet bind_buffers(const Context& context, VkDescriptorPool pool, const Dispatch& dispatch) {
  const Api& api = *context.api;
  VkDescriptorSetLayout layout = static_cast<const VulkanPipeline*>(dispatch.pipeline)->set_layout.get();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool,
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  api.check(api.vkAllocateDescriptorSets(context.device, &info, &set), "recording");
  std::vector<VkDescriptorBufferInfo> buffers;
  buffers.reserve(dispatch.bindings.size());
  for (const Region& region : dispatch.bindings) {
    buffers.push_back({handle_of(region), static_cast<VkDeviceSize>(region.offset),
                       static_cast<VkDeviceSize>(region.size)});
  }
  // A write that outruns its binding carries on into the next ones.
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set,
                                   .descriptorCount = static_cast<uint32_t>(buffers.size()),
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = buffers.data()};
  api.vkUpdateDescriptorSets(context.device, 1, &write, 0, nullptr);
  return set;
}

}  // namespace

std::unique_ptr<VulkanRecording> record_dispatches(const Context& context,
                                                   std::span<const Dispatch> dispatches,
                                                   VkQueryPool timestamps) {
  const Api& api = *context.api;
  auto recording = std::make_unique<VulkanRecording>();
  const auto count = static_cast<uint32_t>(dispatches.size());
  VkDescriptorPoolSize descriptors{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
  for (const Dispatch& dispatch : dispatches) descriptors.descriptorCount += dispatch.bindings.size();
  recording->descriptors = context.make(api.vkCreateDescriptorPool, api.vkDestroyDescriptorPool,
                                        {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                         .maxSets = count + 1,
                                         .poolSizeCount = 1,
                                         .pPoolSizes = &descriptors},
                                        "recording");
  recording->pool = make_command_pool(context);
  VkCommandBuffer commands = recording->commands = allocate_commands(context, recording->pool.get());
  begin_commands(context, commands, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  barrier(api, commands, kCompute | kTransfer, kCompute);

  const bool timed = timestamps != VK_NULL_HANDLE;
  uint32_t stamps = 0;
  const auto stamp = [&] {
    if (timed) api.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, stamps++);
  };
  if (timed) api.vkCmdResetQueryPool(commands, timestamps, 0, count + 1);
  stamp();
  for (const Dispatch& dispatch : dispatches) {
    const auto& pipeline = *static_cast<const VulkanPipeline*>(dispatch.pipeline);
    VkDescriptorSet set = bind_buffers(context, recording->descriptors.get(), dispatch);
    std::array<uint32_t, kMostParameterWords> parameters{};
    std::ranges::copy(dispatch.parameters, parameters.begin());
    if (dispatch.after_barrier || timed) barrier(api, commands, kCompute, kCompute);
    api.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
    api.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(), 0, 1, &set,
                                0, nullptr);
    api.vkCmdPushConstants(commands, pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           sizeof(parameters), parameters.data());
    api.vkCmdDispatch(commands, dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
    stamp();
  }
  api.check(api.vkEndCommandBuffer(commands), "recording");
  return recording;
}

Owned<VkCommandPool> make_command_pool(const Context& context) {
  return context.make(
      context.api->vkCreateCommandPool, context.api->vkDestroyCommandPool,
      {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = context.adapter.queue_family},
      "recording");
}

VkCommandBuffer allocate_commands(const Context& context, VkCommandPool pool) {
  const VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  context.api->check(context.api->vkAllocateCommandBuffers(context.device, &info, &commands), "recording");
  return commands;
}

void begin_commands(const Context& context, VkCommandBuffer commands, VkCommandBufferUsageFlags usage) {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = usage};
  context.api->check(context.api->vkBeginCommandBuffer(commands, &info), "recording");
}

void barrier(const Api& api, VkCommandBuffer commands, VkPipelineStageFlags before,
             VkPipelineStageFlags after) {
  VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER};
  if ((before & kCompute) != 0) memory.srcAccessMask |= VK_ACCESS_SHADER_WRITE_BIT;
  if ((before & kTransfer) != 0) memory.srcAccessMask |= VK_ACCESS_TRANSFER_WRITE_BIT;
  if ((after & kCompute) != 0) memory.dstAccessMask |= VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;
  if ((after & kTransfer) != 0)
    memory.dstAccessMask |= VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  if ((after & kHost) != 0) memory.dstAccessMask |= VK_ACCESS_HOST_READ_BIT;
  api.vkCmdPipelineBarrier(commands, before, after, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace ingot::gpu::vulkan
