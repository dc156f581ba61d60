# Driven by tests/python, which compares it with tokenizers and transformers.
add_executable(text_probe text_probe.cpp)
target_link_libraries(text_probe PRIVATE ingot_chat)
set_target_properties(text_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(text_probe)

ingot_test(text SOURCES chat_template_test.cpp sampler_test.cpp tokenizer_test.cpp USES chat)
