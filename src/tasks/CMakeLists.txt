ingot_component(tasks SOURCES decoder.cpp generate.cpp USES runtime text)
