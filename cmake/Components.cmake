# Each folder of src/ is one static library, and each folder of tests/unit/ one test program.

function(ingot_warnings target)
  # Options are structs with designated initializers, which leave most fields to their defaults.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${INGOT_WERROR}>:-Werror>)
endfunction()

# ingot_component(NAME SOURCES files... USES components... PRIVATE libraries...) defines ingot_NAME.
function(ingot_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  list(TRANSFORM arg_USES PREPEND ingot_)
  add_library(ingot_${name} STATIC ${arg_SOURCES})
  target_include_directories(ingot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  ingot_warnings(ingot_${name})
  list(LENGTH arg_SOURCES count)
  if(INGOT_SANITIZE AND CMAKE_CXX_COMPILER_ID MATCHES Clang AND count GREATER 2)
    target_precompile_headers(ingot_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tools/precompiled.h)
  endif()
  set_property(GLOBAL APPEND PROPERTY INGOT_COMPONENTS ingot_${name})
endfunction()

# ingot_source_options(OPTIONS files...) compiles some of a component's files with options of their own.
function(ingot_source_options options)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${options}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# ingot_test(NAME SOURCES files... USES components... PRIVATE libraries...) defines NAME_test.
function(ingot_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  list(TRANSFORM arg_USES PREPEND ingot_)
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} ${arg_PRIVATE} GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O1)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  ingot_warnings(${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
  add_dependencies(unit_tests ${name}_test)
endfunction()
