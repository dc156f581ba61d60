# The compiler and the libraries. `./dev build` installs this into .env/build.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=15.3  # [linux]
  - sysroot_linux-64=2.28  # [linux]
  - clangxx=22.1  # [macos]
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40  # [linux]
  - pkg-config=0.29
  - shaderc=2026.3
  - libvulkan-headers=1.4.341
  - spirv-headers=1.4.350
  - libhwy=1.4.0
  - flatbuffers=25.12.19
  - nlohmann_json=3.12.0
  - pcre2=10.47
  - libutf8proc=2.11.3
  - cpp-httplib=0.43.2
  - openssl=3.6
  - libcurl=8
  - cli11=2.7.2
  - libedit=3.1
  - xxhash=0.8.3
  - libsndfile=1.2.2
  - soxr=0.1.3
  - zlib=1.3
  - yaml-cpp=0.8
  - gtest=1.18.0
