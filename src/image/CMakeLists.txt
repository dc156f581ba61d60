ingot_component(image SOURCES exif.cpp image.cpp processor.cpp resize.cpp USES base)
# Plain loops over pixels, which the compiler turns into vectors only at this level.
if(NOT INGOT_SANITIZE)
  target_compile_options(ingot_image PRIVATE -O3)
endif()

if(INGOT_IMAGE_CODECS)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libpng libwebpdemux)
  target_sources(ingot_image PRIVATE jpeg.cpp png.cpp webp.cpp)
  target_link_libraries(ingot_image PRIVATE PkgConfig::CODECS)
else()
  target_sources(ingot_image PRIVATE without_codecs.cpp)
endif()
