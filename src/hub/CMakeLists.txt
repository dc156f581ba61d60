find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

# With OpenSSL linked in, the program runs on machines that lack this version of it.
find_library(OPENSSL_ARCHIVE libssl.a)
if(OPENSSL_ARCHIVE)
  set(OPENSSL_USE_STATIC_LIBS ON)
endif()
find_package(OpenSSL 3 REQUIRED)

ingot_component(hub
  SOURCES api.cpp cache.cpp download.cpp http.cpp hub.cpp listing.cpp name.cpp selection.cpp url.cpp
  USES base
  PRIVATE OpenSSL::SSL OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ingot_hub SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})

# The network sets the pace, and cpp-httplib compiles in half the time unoptimized.
ingot_source_options(-O0 http.cpp)
