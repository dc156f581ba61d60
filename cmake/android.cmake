# The NDK's toolchain, with PCRE2 and utf8proc from the prefix in INGOT_ANDROID_LIBRARIES.
foreach(variable ANDROID_NDK_HOME INGOT_ANDROID_LIBRARIES)
  if(NOT IS_DIRECTORY "$ENV{${variable}}")
    message(FATAL_ERROR "Set ${variable} to a folder, as docs/platforms.md describes")
  endif()
endforeach()
include($ENV{ANDROID_NDK_HOME}/build/cmake/android.toolchain.cmake)

# Libraries that are only headers come from the host, as do flatc and glslc.
list(APPEND CMAKE_FIND_ROOT_PATH $ENV{INGOT_ANDROID_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE BOTH)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE BOTH)
set(ENV{PKG_CONFIG_LIBDIR} $ENV{INGOT_ANDROID_LIBRARIES}/lib/pkgconfig)
set(PKG_CONFIG_USE_CMAKE_PREFIX_PATH OFF)
