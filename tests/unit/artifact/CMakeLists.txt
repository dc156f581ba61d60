ingot_test(artifact SOURCES limits_test.cpp USES artifact)
