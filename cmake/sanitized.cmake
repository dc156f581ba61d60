# Clang from `./dev setup sanitize`, over the C and C++ libraries that the project's GCC uses.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_PREFIX_PATH)
set(gcc ${CMAKE_PREFIX_PATH}/bin/g++)
execute_process(COMMAND ${gcc} -print-sysroot OUTPUT_VARIABLE CMAKE_SYSROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${gcc} -print-libgcc-file-name OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET libgcc PARENT_PATH gcc_folder)

cmake_path(REPLACE_FILENAME CMAKE_PREFIX_PATH sanitize/bin/clang++-22 OUTPUT_VARIABLE CMAKE_CXX_COMPILER)
set(CMAKE_CXX_FLAGS_INIT "--gcc-install-dir=${gcc_folder} -idirafter ${CMAKE_PREFIX_PATH}/include")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-L${CMAKE_PREFIX_PATH}/lib -Wl,-rpath,${CMAKE_PREFIX_PATH}/lib")
endforeach()
