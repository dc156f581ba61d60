#include "backends/gpu/vulkan/commands.h"

#include "backends/gpu/vulkan/memory.h"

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

// A software driver compiles unrolled kernels for half a minute, and gains little by it.
std::vector<uint32_t> without_unrolling(std::span<const uint32_t> spirv) {
  constexpr size_t kHeaderWords = 5;
  constexpr uint32_t kOpLoopMerge = 246, kDontUnroll = 2;
  std::vector<uint32_t> words(spirv.begin(), spirv.end());
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
    if ((words[at] & 0xffff) == kOpLoopMerge) words[at + 3] = kDontUnroll;
  }
  return words;
}

void make_layouts(const Context& context, size_t bindings, VulkanPipeline& pipeline) {
  const Api& api = *context.api;
  std::vector<VkDescriptorSetLayoutBinding> slots(bindings);
  for (uint32_t i = 0; i < bindings; ++i)
    slots[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  pipeline.set_layout = context.make(api.vkCreateDescriptorSetLayout, api.vkDestroyDescriptorSetLayout,
                                     {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                      .bindingCount = static_cast<uint32_t>(bindings),
                                      .pBindings = slots.data()},
                                     "building a pipeline");
  VkDescriptorSetLayout set_layout = pipeline.set_layout.get();
  const VkPushConstantRange parameters{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                       kMostParameterWords * sizeof(uint32_t)};
  pipeline.layout = context.make(api.vkCreatePipelineLayout, api.vkDestroyPipelineLayout,
                                 {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                  .setLayoutCount = 1,
                                  .pSetLayouts = &set_layout,
                                  .pushConstantRangeCount = 1,
                                  .pPushConstantRanges = &parameters},
                                 "building a pipeline");
}

}  // namespace

std::unique_ptr<VulkanPipeline> build_pipeline(const Context& context, VkPipelineCache cache,
                                               const Shader& shader, std::span<const uint32_t> constants,
                                               size_t bindings) {
  const Api& api = *context.api;
  auto pipeline = std::make_unique<VulkanPipeline>();
  make_layouts(context, bindings, *pipeline);
  const std::vector<uint32_t> code = context.adapter.properties.is_software()
                                         ? without_unrolling(shader.spirv)
                                         : std::vector(shader.spirv.begin(), shader.spirv.end());
  const auto module = context.make(api.vkCreateShaderModule, api.vkDestroyShaderModule,
                                   {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                    .codeSize = shader.spirv.size_bytes(),
                                    .pCode = code.data()},
                                   "building a pipeline");

  std::vector<VkSpecializationMapEntry> entries(constants.size());
  for (uint32_t id = 0; id < entries.size(); ++id)
    entries[id] = {id, id * uint32_t{sizeof(uint32_t)}, sizeof(uint32_t)};
  const VkSpecializationInfo specialization{static_cast<uint32_t>(entries.size()), entries.data(),
                                            constants.size_bytes(), constants.data()};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = "main",
                                             .pSpecializationInfo = &specialization},
                                   .layout = pipeline->layout.get()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo width{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<uint32_t>(context.adapter.properties.subgroup_size)};
  if ((shader.needs & kSubgroups) != 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (context.adapter.chooses_subgroup_size) chain(info.stage, width);
  }
  VkPipeline handle = VK_NULL_HANDLE;
  if (api.vkCreateComputePipelines(context.device, cache, 1, &info, nullptr, &handle) != VK_SUCCESS)
    return nullptr;
  pipeline->handle = context.own(handle, api.vkDestroyPipeline);
  return pipeline;
}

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
