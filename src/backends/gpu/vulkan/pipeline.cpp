#include "backends/gpu/vulkan/pipeline.h"

namespace ingot::gpu::vulkan {
namespace {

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

void read_statistics(const Context& context, VulkanPipeline& pipeline) {
  const VkPipelineExecutableInfoKHR first{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                          .pipeline = pipeline.handle.get()};
  for (const auto& each : enumerate<VkPipelineExecutableStatisticKHR>(
           [&](auto... out) {
             context.api->vkGetPipelineExecutableStatisticsKHR(context.device, &first, out...);
           },
           {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR})) {
    if (each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR ||
        each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR)
      pipeline.statistics[each.name] = each.value.i64;
  }
}

}  // namespace

std::unique_ptr<VulkanPipeline> build_pipeline(const Context& context, VkPipelineCache cache,
                                               const Shader& shader, std::span<const uint32_t> constants,
                                               size_t bindings) {
  const Api& api = *context.api;
  auto pipeline = std::make_unique<VulkanPipeline>();
  make_layouts(context, bindings, *pipeline);
  const std::span<const uint32_t> spirv = shader.optimized.empty() ? shader.spirv : shader.optimized;
  const std::vector<uint32_t> code = context.adapter.properties.is_software()
                                         ? without_unrolling(spirv)
                                         : std::vector(spirv.begin(), spirv.end());
  const auto module = context.make(api.vkCreateShaderModule, api.vkDestroyShaderModule,
                                   {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                    .codeSize = spirv.size_bytes(),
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
  if (context.adapter.gives_statistics) info.flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  if ((shader.needs & kSubgroups) != 0 && context.adapter.controls_subgroups) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (context.adapter.chooses_subgroup_size) chain(info.stage, width);
  }
  VkPipeline handle = VK_NULL_HANDLE;
  if (api.vkCreateComputePipelines(context.device, cache, 1, &info, nullptr, &handle) != VK_SUCCESS)
    return nullptr;
  pipeline->handle = context.own(handle, api.vkDestroyPipeline);
  if (context.adapter.gives_statistics) read_statistics(context, *pipeline);
  return pipeline;
}

}  // namespace ingot::gpu::vulkan
