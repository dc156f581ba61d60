ingot_test(os SOURCES cgroup_test.cpp os_test.cpp USES os)
