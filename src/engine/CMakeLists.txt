file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ingot_component(engine SOURCES ${sources} USES artifact audio runtime text PRIVATE Threads::Threads)
