ingot_test(gpu SOURCES faulty_device.cpp faults_test.cpp repeat_test.cpp USES backends conformance gpu vulkan)
