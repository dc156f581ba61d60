ingot_test(server SOURCES fit_test.cpp service_test.cpp ../engine/tiny_model.cpp USES backends conformance server)
