ingot_component(tasks SOURCES image_prompts.cpp language_model.cpp sampling_overrides.cpp USES engine)
