file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ingot_component(engine SOURCES ${sources} ../tasks/decoder.cpp USES artifact audio runtime text PRIVATE Threads::Threads)
