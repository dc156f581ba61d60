ingot_component(embed SOURCES embedder.cpp USES engine)
