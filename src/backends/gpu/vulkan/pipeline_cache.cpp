#include "backends/gpu/vulkan/pipeline_cache.h"

namespace ingot::gpu::vulkan {
namespace {

// Every start reads the whole file, so beyond this it begins again.
constexpr size_t kMostBytes = 16 << 20;

}  // namespace

PipelineCache::PipelineCache(const Context& context)
    : context_(context), file_(context.adapter.properties, "pipelines") {
  const std::string saved = file_.read().value_or("");
  handle_ = context.make(context.api->vkCreatePipelineCache, context.api->vkDestroyPipelineCache,
                         {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                          .initialDataSize = saved.size(),
                          .pInitialData = saved.data()},
                         "starting");
  first_size_ = size();
}

PipelineCache::~PipelineCache() {
  size_t bytes = size();
  if (bytes <= first_size_) return;
  std::string data(bytes <= kMostBytes ? bytes : 0, '\0');
  if (data.empty() ||
      context_.api->vkGetPipelineCacheData(context_.device, handle(), &bytes, data.data()) == VK_SUCCESS) {
    file_.write(std::string_view(data).substr(0, bytes));  // without it the next start is only slower
  }
}

size_t PipelineCache::size() const {
  size_t bytes = 0;
  context_.api->vkGetPipelineCacheData(context_.device, handle(), &bytes, nullptr);
  return bytes;
}

}  // namespace ingot::gpu::vulkan
