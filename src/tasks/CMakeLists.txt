ingot_component(tasks SOURCES decoder.cpp generate.cpp language_model.cpp USES artifact runtime text)
