ingot_test(placement SOURCES placement_test.cpp USES backends conformance)
