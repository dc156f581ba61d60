# tests/cuda/test_ptx.py gives what it writes to NVIDIA's assembler.
add_executable(ptx_probe ptx_probe.cpp)
target_link_libraries(ptx_probe PRIVATE ingot_conformance ingot_cuda)
set_target_properties(ptx_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(ptx_probe)
