find_package(VulkanHeaders REQUIRED)

add_subdirectory(shaders)
ingot_component(gpu
  SOURCES gpu_backend.cpp planner.cpp kernels/attention.cpp kernels/linear.cpp kernels/mixture.cpp
          kernels/recurrent.cpp kernels/small_ops.cpp
  USES runtime
  PRIVATE ingot_shaders)
ingot_component(vulkan
  SOURCES vulkan/adapter.cpp vulkan/api.cpp vulkan/commands.cpp vulkan/memory.cpp vulkan/queue.cpp vulkan/vulkan.cpp
  USES runtime
  PRIVATE Vulkan::Headers ${CMAKE_DL_LIBS})
