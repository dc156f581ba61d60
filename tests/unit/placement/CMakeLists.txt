ingot_test(placement SOURCES placement_test.cpp split_test.cpp USES backends conformance)
