ingot_component(transcriber SOURCES segmenter.cpp transcriber.cpp USES tasks)

# Each folder holds the loop of one kind of task.
set(loops prompted streaming transducer windowed)
foreach(loop ${loops})
  add_subdirectory(${loop})
endforeach()
ingot_component(speech SOURCES subtitles.cpp transcriber_table.cpp USES transcriber ${loops})
