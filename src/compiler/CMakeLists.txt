find_package(yaml-cpp REQUIRED)

# Globbed, so that a new model family is one file and a row in models/architectures.cpp.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ingot_component(compiler SOURCES ${sources} USES artifact audio text PRIVATE ingot_cpu ingot_tasks yaml-cpp::yaml-cpp)
