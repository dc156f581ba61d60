ingot_component(audio
  SOURCES byte_stream.cpp containers.cpp downmix.cpp ffmpeg.cpp fft.cpp file_range.cpp frames.cpp loudness.cpp mel.cpp
          mel_settings.cpp microphone.cpp source.cpp wav.cpp
  USES base)
# Plain loops over samples, which the compiler turns into vectors only at this level.
if(NOT INGOT_SANITIZE)
  target_compile_options(ingot_audio PRIVATE -O3)
endif()

if(INGOT_AUDIO_CODECS)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile>=1.1)
  pkg_check_modules(SOXR REQUIRED IMPORTED_TARGET soxr)
  target_sources(ingot_audio PRIVATE resample.cpp sndfile.cpp)
  target_link_libraries(ingot_audio PRIVATE PkgConfig::SNDFILE PkgConfig::SOXR)
else()
  target_sources(ingot_audio PRIVATE without_codecs.cpp)
endif()
