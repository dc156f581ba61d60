ingot_component(backends SOURCES registry.cpp USES runtime PRIVATE ingot_cpu ingot_reference)
