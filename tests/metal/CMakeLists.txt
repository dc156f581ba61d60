# The stand-in for the Metal framework, which INGOT_METAL_LIBRARY can name. See docs/contributing/metal.md.
add_library(metal_standin MODULE
  archive.cpp commands.cpp compile.cpp fibers.cpp mac.cpp residency.cpp resources.cpp runtime.cpp)
target_link_libraries(metal_standin PRIVATE ingot_base ${CMAKE_DL_LIBS})
target_compile_definitions(metal_standin PRIVATE STANDIN_COMPILER="${CMAKE_CURRENT_SOURCE_DIR}/compiler"
                                                 STANDIN_CACHE="${PROJECT_BINARY_DIR}/tests/metal_kernels")
set_target_properties(metal_standin PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# The Objective-C runtime is called through pointers of other types than its functions have.
target_compile_options(metal_standin PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
ingot_target(metal_standin)
