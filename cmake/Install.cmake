# Installs the C API's libraries, and what find_package(Ingot) and pkg-config need. The static library is a
# component of its own, which `./dev package` leaves out.
include(CMakePackageConfigHelpers)

# What the static library needs, by pkg-config's names.
set(INGOT_STATIC_MODULES libpcre2-8 libutf8proc zlib)
if(INGOT_AUDIO_CODECS)
  list(APPEND INGOT_STATIC_MODULES sndfile soxr)
endif()
if(INGOT_IMAGE_CODECS)
  list(APPEND INGOT_STATIC_MODULES libjpeg libpng libwebpdemux)
endif()
if(NOT INGOT_RUNTIME_ONLY)
  list(APPEND INGOT_STATIC_MODULES yaml-cpp)
endif()
set(INGOT_STATIC_FLAGS ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER INGOT_STATIC_FLAGS INCLUDE REGEX "^((std)?c\\+\\+|m)$")
list(APPEND INGOT_STATIC_FLAGS ${CMAKE_DL_LIBS})
list(TRANSFORM INGOT_STATIC_FLAGS PREPEND -l)
list(APPEND INGOT_STATIC_FLAGS -pthread)

configure_file(cmake/IngotConfig.cmake.in IngotConfig.cmake @ONLY)
write_basic_package_version_file(IngotConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

function(ingot_install_pkg_config name component requires libraries)
  list(JOIN requires " " requires)
  list(JOIN libraries " " libraries)
  file(RELATIVE_PATH to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  configure_file(cmake/ingot.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${component})
endfunction()
ingot_install_pkg_config(ingot main "" "-L\${libdir};-lingot")
ingot_install_pkg_config(ingot-static static "${INGOT_STATIC_MODULES}" "\${libdir}/libingot.a;${INGOT_STATIC_FLAGS}")

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)
install(TARGETS ingot_shared EXPORT IngotShared INCLUDES DESTINATION include)
install(TARGETS ingot_static EXPORT IngotStatic COMPONENT static INCLUDES DESTINATION include)
install(EXPORT IngotShared NAMESPACE Ingot:: DESTINATION ${cmake_folder})
install(EXPORT IngotStatic NAMESPACE Ingot:: DESTINATION ${cmake_folder} COMPONENT static)
install(FILES ${PROJECT_BINARY_DIR}/IngotConfig.cmake ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
        DESTINATION ${cmake_folder})
install(DIRECTORY include/ingot DESTINATION include)
install(FILES LICENSE DESTINATION share/licenses/ingot)
