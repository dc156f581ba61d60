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
  set_property(GLOBAL APPEND PROPERTY INGOT_COMPONENTS ingot_${name})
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
