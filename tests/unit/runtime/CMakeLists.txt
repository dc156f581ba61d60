ingot_test(runtime SOURCES graph_test.cpp memory_test.cpp USES runtime)
