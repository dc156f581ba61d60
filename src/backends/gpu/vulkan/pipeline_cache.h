#pragma once

#include "backends/gpu/cache_file.h"
#include "backends/gpu/vulkan/context.h"

namespace ingot::gpu::vulkan {

// The driver's compiled pipelines, kept from one run to the next. It is saved on destruction if it has grown.
class PipelineCache {
 public:
  explicit PipelineCache(const Context& context);
  ~PipelineCache();
  PipelineCache(const PipelineCache&) = delete;
  PipelineCache& operator=(const PipelineCache&) = delete;

  VkPipelineCache handle() const { return handle_.get(); }

 private:
  size_t size() const;

  const Context& context_;
  CacheFile file_;
  Owned<VkPipelineCache> handle_;
  size_t first_size_ = 0;
};

}  // namespace ingot::gpu::vulkan
