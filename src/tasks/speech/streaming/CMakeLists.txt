ingot_component(streaming SOURCES stream_model.cpp streaming_transcriber.cpp USES transcriber)
