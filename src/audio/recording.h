// The decoders, which give sound at its own rate and with its own channels.
#pragma once

#include "audio/byte_stream.h"
#include "audio/source.h"

namespace ingot::audio {

struct SoundFormat {
  int64_t rate = kSampleRate;
  int channels = 1;
  std::optional<int64_t> frames;  // a frame is one sample of every channel
};

class Recording {
 public:
  virtual ~Recording() = default;

  virtual SoundFormat format() const = 0;
  // Waits for some whole frames, and returns them interleaved. None is the end.
  virtual std::vector<float> read() = 0;
};

// Mixes down and resamples. See OpenOptions for `should_stop`.
std::unique_ptr<Source> to_source(std::unique_ptr<Recording> recording, std::string name,
                                  std::function<bool()> should_stop = {});

// Chooses among the decoders below by content, or refuses. See OpenOptions for `allow_raw`.
std::unique_ptr<Recording> open_recording(ByteStream bytes, bool allow_raw);

// Plain integer and float WAV, as it arrives. For anything else it gives null, and leaves `bytes` as it was.
std::unique_ptr<Recording> open_wav(ByteStream& bytes);
// 16 kHz mono float32 without a header.
std::unique_ptr<Recording> open_raw(ByteStream bytes);
// Null if libsndfile cannot decode it.
std::unique_ptr<Recording> open_with_sndfile(const Descriptor& file, const std::string& name);
// `demuxer` is ffmpeg's name for the container. Null if ffmpeg is not installed.
std::unique_ptr<Recording> open_with_ffmpeg(const Descriptor& file, const std::string& name,
                                            const char* demuxer);

}  // namespace ingot::audio
