# For tests/python/images, which compares it with Pillow.
add_executable(image_probe image_probe.cpp)
target_link_libraries(image_probe PRIVATE ingot_image)
set_target_properties(image_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(image_probe)
