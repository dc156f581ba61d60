ingot_component(tasks SOURCES language_model.cpp sampling_overrides.cpp USES engine)
