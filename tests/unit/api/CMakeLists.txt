# It needs models, so tests/python/api/test_embedding.py runs it.
add_executable(api_probe api_probe.cpp)
target_link_libraries(api_probe PRIVATE ingot_shared GTest::gtest)
target_compile_options(api_probe PRIVATE -O0)
set_target_properties(api_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(api_probe)
