ingot_test(engine SOURCES engine_test.cpp tiny_model.cpp USES backends conformance engine)
