ingot_component(transcriber SOURCES transcriber.cpp USES artifact audio runtime text)
ingot_component(speech SOURCES subtitles.cpp transcriber_table.cpp USES transcriber)

# Each folder holds the loop of one kind of task.
file(GLOB loops CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(loop ${loops})
  cmake_path(GET loop PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  add_subdirectory(${folder})
  target_link_libraries(ingot_speech PUBLIC ingot_${name})
endforeach()
