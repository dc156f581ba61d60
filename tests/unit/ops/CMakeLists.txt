if(TARGET ingot_backends)
  ingot_test(ops SOURCES ops_test.cpp USES conformance backends)
endif()
