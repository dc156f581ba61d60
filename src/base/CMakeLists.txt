find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

ingot_component(base
  SOURCES error.cpp file.cpp json.cpp logits.cpp notice.cpp parallel.cpp partial_file.cpp progress.cpp sampling.cpp
          strings.cpp thread_pool.cpp file_watch.cpp
  USES os
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::UTF8PROC Threads::Threads)
target_compile_definitions(ingot_base PUBLIC INGOT_VERSION="${PROJECT_VERSION}")
