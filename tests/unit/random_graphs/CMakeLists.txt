if(TARGET ingot_backends)
  ingot_test(random_graphs
    SOURCES generator.cpp random_graphs_test.cpp row_graphs.cpp tensor_graphs.cpp
    USES conformance backends)
endif()
