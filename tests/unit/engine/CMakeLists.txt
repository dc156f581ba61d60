ingot_test(engine SOURCES engine_test.cpp tiny_model.cpp warm_up_test.cpp USES backends conformance gpu tasks)

add_executable(steps_probe steps_probe.cpp)
target_link_libraries(steps_probe PRIVATE ingot_backends ingot_tasks)
set_target_properties(steps_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(steps_probe)
