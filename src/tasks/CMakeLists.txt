ingot_component(tasks
  SOURCES audio_encoder.cpp decoder.cpp generate.cpp language_model.cpp
  USES artifact audio runtime text)
