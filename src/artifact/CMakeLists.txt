find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_custom_command(OUTPUT schema_generated.h function_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs ${CMAKE_CURRENT_SOURCE_DIR}/function.fbs
  DEPENDS schema.fbs function.fbs
  VERBATIM)

ingot_component(artifact
  SOURCES artifact.cpp file_kind.cpp hash.cpp header.cpp image_task.cpp loans.cpp pooling_task.cpp stored_function.cpp task_kind.cpp writer.cpp
          call/host_tensor.cpp call/signature.cpp
          version1/call.cpp version1/functions.cpp version1/migration.cpp
          schema_generated.h function_generated.h
  USES ir)
target_include_directories(ingot_artifact SYSTEM
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
