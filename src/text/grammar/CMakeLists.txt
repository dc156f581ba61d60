ingot_component(grammar
  SOURCES schema.cpp
  USES text)
