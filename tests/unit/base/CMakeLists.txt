ingot_test(base
  SOURCES file_test.cpp json_test.cpp numeric_test.cpp report_test.cpp strings_test.cpp thread_pool_test.cpp
  USES base)
