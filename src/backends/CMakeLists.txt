ingot_component(backends SOURCES registry.cpp USES runtime PRIVATE ingot_cpu ingot_gpu ingot_reference ingot_vulkan)
