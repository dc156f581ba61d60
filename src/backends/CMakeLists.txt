ingot_component(backends
  SOURCES gpu_check.cpp registry.cpp
  USES runtime conformance
  PRIVATE ingot_cpu ingot_gpu ingot_reference ingot_vulkan)
