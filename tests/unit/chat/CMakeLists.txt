# Driven by tests/python, which checks it against jsonschema and transformers.
add_executable(chat_probe chat_probe.cpp)
target_link_libraries(chat_probe PRIVATE ingot_chat)
set_target_properties(chat_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(chat_probe)
