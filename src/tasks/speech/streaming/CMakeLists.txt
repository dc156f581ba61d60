ingot_component(streaming SOURCES segmenter.cpp stream_model.cpp streaming_transcriber.cpp USES tasks transcriber)
