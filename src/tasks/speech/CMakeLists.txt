# Linked in where it can be, so that the program needs one library less.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(ZLIB)
if(NOT ZLIB_FOUND)
  set(ZLIB_USE_STATIC_LIBS OFF)
  find_package(ZLIB REQUIRED)
endif()

# Each folder holds one kind of task.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ingot_component(speech SOURCES ${sources} USES engine PRIVATE ZLIB::ZLIB)
