ingot_test(windowed SOURCES windowed_test.cpp USES speech)
