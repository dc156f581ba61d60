file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ingot_component(engine SOURCES ${sources} USES artifact audio image runtime text PRIVATE Threads::Threads)
