ingot_component(transducer SOURCES transducer_transcriber.cpp USES tasks transcriber)
