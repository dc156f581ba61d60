ingot_component(call
  SOURCES callable.cpp guards.cpp interpreter.cpp
  USES artifact runtime)
