ingot_component(prompted SOURCES ask.cpp listener.cpp prompted_transcriber.cpp USES tasks transcriber)
