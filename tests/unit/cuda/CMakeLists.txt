# tests/cuda/test_ptx.py gives what it writes to NVIDIA's assembler.
add_executable(ptx_probe ptx_probe.cpp)
target_link_libraries(ptx_probe PRIVATE ingot_conformance ingot_cuda)
set_target_properties(ptx_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
ingot_target(ptx_probe)

# Once it is loaded, the name libcuda.so.1 leads to the stand-in.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CROSSCOMPILING)
  add_library(cuda_standin SHARED standin.cpp standin_defaults.cpp)
  set_target_properties(cuda_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default UNITY_BUILD OFF)
  target_include_directories(cuda_standin PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_features(cuda_standin PRIVATE cxx_std_20)
  ingot_test(cuda SOURCES driver_test.cpp USES backends)
  target_compile_definitions(cuda_test PRIVATE STANDIN="$<TARGET_FILE:cuda_standin>")
  add_dependencies(cuda_test cuda_standin)
endif()
