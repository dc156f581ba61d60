find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

# Globbed, so that a new model family is one file and a row in models/architectures.cpp.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# An export runs the tokenizer, the quantizers and, to calibrate, the CPU back end, so nearly any source can change it.
file(GLOB_RECURSE hashed CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ../*.cpp ../*.h)
list(FILTER hashed EXCLUDE REGEX "^(api|backends/gpu|conformance|engine|hub|tasks/chat)/")
list(JOIN hashed "\n" lines)
file(CONFIGURE OUTPUT hashed.txt CONTENT "${lines}\n")
list(TRANSFORM hashed PREPEND ${PROJECT_SOURCE_DIR}/src/)
set(hash_script ${PROJECT_SOURCE_DIR}/cmake/SourceHash.cmake)
add_custom_command(
  OUTPUT exporter_hash.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DLIST=hashed.txt -DOUTPUT=exporter_hash.cpp
          -DSALT=${PROJECT_VERSION}-${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION} -P ${hash_script}
  DEPENDS ${hashed} ${hash_script} ${CMAKE_CURRENT_BINARY_DIR}/hashed.txt
  VERBATIM)

ingot_component(compiler SOURCES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/exporter_hash.cpp
  USES artifact audio image text PRIVATE ingot_cpu ingot_reference yaml-cpp::yaml-cpp ZLIB::ZLIB)

# Lowering takes milliseconds, and optimizing its many small copies would take minutes.
file(GLOB_RECURSE lowering_sources CONFIGURE_DEPENDS pt2/*.cpp)
list(FILTER lowering_sources EXCLUDE REGEX "/(archive|constants|importer|quantized|tensor_files)\\.cpp$")
ingot_source_options(-O0 ${lowering_sources})
