add_library(fuzz_targets STATIC
  targets/checkpoints.cpp targets/image.cpp targets/ingot_files.cpp targets/requests.cpp targets/targets.cpp
  targets/text.cpp targets/wav.cpp)
target_link_libraries(fuzz_targets PUBLIC ingot_base PRIVATE ingot_call ingot_compiler ingot_cpu ingot_grammar ingot_image ingot_server)
target_include_directories(fuzz_targets PUBLIC .)
target_compile_definitions(fuzz_targets PRIVATE FUZZ_MODELS="${PROJECT_SOURCE_DIR}/tests/formats/v2")

ingot_test(findings SOURCES findings_test.cpp PRIVATE fuzz_targets)
target_compile_definitions(findings_test PRIVATE FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

# Compiled in every build, so that it cannot fall behind. Only Clang can link it.
add_library(fuzz_mutators OBJECT fuzzer.cpp mutators/files.cpp mutators/ingot_files.cpp mutators/values.cpp)
target_link_libraries(fuzz_mutators PUBLIC fuzz_targets PRIVATE ingot_compiler)
ingot_target(fuzz_targets)
ingot_target(fuzz_mutators)

if(INGOT_FUZZ)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_mutators)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # Coverage guides the fuzzer through the code that reads files and requests. In kernels it would only cost time.
  foreach(component base ir artifact text grammar audio image runtime engine tasks call chat speech embed compiler model server)
    target_compile_options(ingot_${component} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
