ingot_test(call SOURCES formula_test.cpp USES call)
