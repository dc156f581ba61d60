ingot_test(ir SOURCES formula_test.cpp sizes_test.cpp USES artifact reference)
