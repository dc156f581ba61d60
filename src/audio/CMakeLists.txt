find_package(PkgConfig REQUIRED)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile>=1.1)
pkg_check_modules(SOXR REQUIRED IMPORTED_TARGET soxr)

ingot_component(audio
  SOURCES byte_stream.cpp ffmpeg.cpp fft.cpp loudness.cpp mel.cpp mel_settings.cpp microphone.cpp resample.cpp
          sndfile.cpp source.cpp wav.cpp
  USES base
  PRIVATE PkgConfig::SNDFILE PkgConfig::SOXR ${CMAKE_DL_LIBS})
