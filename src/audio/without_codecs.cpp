// Takes the place of resample.cpp and sndfile.cpp when INGOT_AUDIO_CODECS is off.
#include "audio/recording.h"
#include "base/error.h"

namespace ingot::audio {
namespace {

[[noreturn]] void refuse_recording(const std::string& name) {
  refuse(
      "{}: this build of Ingot takes audio only as 16 kHz samples in memory. Build it with "
      "INGOT_AUDIO_CODECS",
      name);
}

}  // namespace

std::unique_ptr<Source> to_source(std::unique_ptr<Recording> /*recording*/, std::string name,
                                  std::function<bool()> /*should_stop*/) {
  refuse_recording(name);
}

std::unique_ptr<Recording> open_with_sndfile(const FileRange& file) { refuse_recording(file.name()); }

}  // namespace ingot::audio
