# Builds the examples against an installed Ingot:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.20)
project(IngotExamples LANGUAGES C CXX)

find_package(Ingot 0.1 REQUIRED OPTIONAL_COMPONENTS static)

foreach(source call.c generate.c listen.c chat.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Ingot::ingot)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 CXX_STANDARD 17)
endforeach()

if(Ingot_static_FOUND)
  add_executable(generate_static generate.c)
  target_link_libraries(generate_static PRIVATE Ingot::static)
endif()
