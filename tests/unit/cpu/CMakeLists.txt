ingot_test(cpu SOURCES backend_test.cpp USES cpu conformance)

# See src/backends/cpu/kernels.h: a weak symbol here could put wide instructions into baseline code.
add_test(NAME cpu_isolation COMMAND ${CMAKE_NM} -g $<TARGET_OBJECTS:ingot_cpu_kernels> COMMAND_EXPAND_LISTS)
set_tests_properties(cpu_isolation PROPERTIES
  PASS_REGULAR_EXPRESSION "kBaselineKernels"
  FAIL_REGULAR_EXPRESSION " [TW] _")
