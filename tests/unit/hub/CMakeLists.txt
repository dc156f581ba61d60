ingot_test(hub SOURCES name_test.cpp selection_test.cpp url_test.cpp USES hub)

# tests/python/checkpoints/test_hub.py runs this against its mock servers.
add_executable(hub_driver driver.cpp)
target_link_libraries(hub_driver PRIVATE ingot_hub)
set_target_properties(hub_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(hub_driver)
