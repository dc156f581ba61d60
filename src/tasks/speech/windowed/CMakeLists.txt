# Linked in where it can be, so that the program needs one library less.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(ZLIB)
if(NOT ZLIB_FOUND)
  set(ZLIB_USE_STATIC_LIBS OFF)
  find_package(ZLIB REQUIRED)
endif()

ingot_component(windowed
  SOURCES alignment.cpp logit_filter.cpp network.cpp settings.cpp stretches.cpp window.cpp
          windowed_transcriber.cpp words.cpp
  USES transcriber
  PRIVATE ZLIB::ZLIB)
