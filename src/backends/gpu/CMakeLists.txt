find_package(VulkanHeaders REQUIRED)

add_subdirectory(shaders)
ingot_component(gpu
  SOURCES cache_file.cpp gpu_backend.cpp planner.cpp submissions.cpp tuning.cpp weight_range.cpp
          kernels/attention.cpp kernels/conformer.cpp kernels/elementwise.cpp kernels/image.cpp kernels/kernel_table.cpp
          kernels/layout.cpp kernels/linear.cpp kernels/matrix_units.cpp kernels/mixture.cpp kernels/norm.cpp
          kernels/products.cpp
          kernels/pooling.cpp kernels/recurrent.cpp kernels/reductions.cpp kernels/sample.cpp kernels/shape.cpp kernels/wide.cpp
  USES runtime
  PRIVATE ingot_artifact ingot_shaders)
ingot_component(metal
  SOURCES metal/adapter.cpp metal/api.cpp metal/archive.cpp metal/metal.cpp metal/pipeline.cpp metal/queue.cpp
          metal/residency.cpp metal/tokens.cpp metal/translator.cpp
  USES gpu)
ingot_component(vulkan
  SOURCES vulkan/adapter.cpp vulkan/api.cpp vulkan/commands.cpp vulkan/memory.cpp vulkan/pipeline.cpp
          vulkan/pipeline_cache.cpp vulkan/queue.cpp vulkan/vulkan.cpp
  USES gpu
  PRIVATE Vulkan::Headers)
