# Only their headers. The libraries are loaded when a download needs them: see libraries.h.
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

ingot_component(hub
  SOURCES api.cpp cache.cpp download.cpp gguf_choice.cpp http.cpp hub.cpp libraries.cpp listing.cpp name.cpp selection.cpp url.cpp
  USES base)
target_include_directories(ingot_hub SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})
