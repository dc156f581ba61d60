# The headers here are portable. The folder of one system implements them all.
set(system posix)

file(GLOB sources CONFIGURE_DEPENDS ${system}/*.cpp)
list(FILTER sources EXCLUDE REGEX "/line_editor\\.cpp$")
ingot_component(os SOURCES ${sources} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Apart, so that only the program links libedit.
if(NOT INGOT_RUNTIME_ONLY)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)
  add_library(ingot_line_editor STATIC ${system}/line_editor.cpp)
  target_link_libraries(ingot_line_editor PUBLIC ingot_os PRIVATE PkgConfig::LIBEDIT)
  ingot_target(ingot_line_editor)
endif()
