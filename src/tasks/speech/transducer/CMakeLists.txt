ingot_component(transducer SOURCES transducer_transcriber.cpp USES streaming tasks transcriber)
