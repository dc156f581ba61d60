find_package(yaml-cpp REQUIRED)

# Globbed, so that a new model family is one file and a row in models/architectures.cpp.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ingot_component(compiler SOURCES ${sources} USES artifact audio text PRIVATE ingot_call ingot_cpu ingot_reference ingot_tasks yaml-cpp::yaml-cpp)

# Lowering takes milliseconds, and optimizing its many small copies would take minutes.
file(GLOB_RECURSE lowering_sources CONFIGURE_DEPENDS pt2/*.cpp)
list(FILTER lowering_sources EXCLUDE REGEX "/(archive|constants|importer)\\.cpp$")
ingot_source_options(-O0 ${lowering_sources})
