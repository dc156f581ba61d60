cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 LANGUAGES CXX)

option(INGOT_TESTS "Build the tests" ON)
option(INGOT_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Components)
find_package(Threads REQUIRED)
if(INGOT_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

# Lowest layer first: a component may link only those above it in this list.
foreach(folder
    src/base src/quant src/ir src/artifact src/text src/text/grammar src/audio src/hub src/runtime
    src/backends/reference src/backends/cpu src/backends/gpu src/conformance src/backends
    src/tasks src/tasks/engine src/tasks/chat src/tasks/speech src/compiler apps/server apps/cli)
  add_subdirectory(${folder})
endforeach()
if(INGOT_TESTS)
  file(GLOB suites CONFIGURE_DEPENDS tests/unit/*/CMakeLists.txt)
  foreach(suite ${suites})
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endif()
