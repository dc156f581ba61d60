// Ingot's own decoder of sound, and the resampling behind it. The other formats are libsndfile's and
// ffmpeg's.
#include "audio/recording.h"
#include "targets/targets.h"

namespace ingot::fuzz {

void try_wav(std::string_view file) {
  audio::ByteStream bytes = audio::ByteStream::open(write_scratch("sound.wav", file), {});
  std::unique_ptr<audio::Recording> recording = audio::open_wav(bytes);
  if (!recording) return;
  std::vector<float> samples(audio::kSampleRate);
  audio::read_fully(*audio::to_source(std::move(recording), "the sound"), samples);
}

}  // namespace ingot::fuzz
