# Cross-compiles with what `./dev devices arm` installs into .env/.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER ${root}/.env/arm/bin/aarch64-conda-linux-gnu-g++)
# The emulator's root has only the C library.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")

# Libraries must be Arm's. Those that are only headers come from the host, as do flatc and glslc.
set(CMAKE_FIND_ROOT_PATH ${root}/.env/arm-libraries)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${root}/.env/arm-libraries/lib/pkgconfig)
set(PKG_CONFIG_USE_CMAKE_PREFIX_PATH OFF)
