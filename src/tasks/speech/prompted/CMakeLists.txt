ingot_component(prompted SOURCES prompted_transcriber.cpp USES transcriber)
