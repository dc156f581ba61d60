# Globbed, so that a new model family is one file and a row in models/architectures.cpp.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ingot_component(compiler SOURCES ${sources} USES artifact text)
if(TARGET ingot_audio)
  target_link_libraries(ingot_compiler PUBLIC ingot_audio)
endif()
