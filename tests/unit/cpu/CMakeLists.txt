ingot_test(cpu SOURCES backend_test.cpp USES cpu conformance)
