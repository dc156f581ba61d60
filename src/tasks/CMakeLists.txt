ingot_component(tasks
  SOURCES audio_encoder.cpp decoder.cpp generate.cpp language_model.cpp language_session.cpp loading.cpp
          sampling_overrides.cpp
  USES artifact audio runtime text)
