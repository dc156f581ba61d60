#include <sndfile.h>

#include "audio/recording.h"
#include "base/notice.h"

namespace ingot::audio {
namespace {

constexpr sf_count_t kBlockFrames = 4096;

using Handle = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

class SoundFile : public Recording {
 public:
  SoundFile(Handle file, const SF_INFO& info, std::string name)
      : file_(std::move(file)), format_{info.samplerate, info.channels}, name_(std::move(name)) {
    if (info.frames != SF_COUNT_MAX) format_.frames = info.frames;
  }

  SoundFormat format() const override { return format_; }

  std::vector<float> read() override {
    std::vector<float> samples(kBlockFrames * format_.channels);
    const sf_count_t frames = sf_readf_float(file_.get(), samples.data(), kBlockFrames);
    position_ += frames;
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR) {
      refuse("{}: is damaged after {:.1f} s: {}", name_, seconds(position_), sf_strerror(file_.get()));
    }
    // The length of some formats is an estimate.
    if (frames == 0 && format_.frames > position_ + format_.rate) {
      notice("{}: ends {:.1f} s sooner than its header says. It may have been cut short", name_,
             seconds(format_.frames.value_or(0) - position_));
    }
    samples.resize(frames * format_.channels);
    return samples;
  }

 private:
  double seconds(int64_t frames) const {
    return static_cast<double>(frames) / static_cast<double>(format_.rate);
  }

  Handle file_;
  SoundFormat format_;
  std::string name_;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Recording> open_with_sndfile(const Descriptor& file, const std::string& name) {
  SF_INFO info{};
  Handle handle(sf_open_fd(file.from_start().release(), SFM_READ, &info, SF_TRUE), sf_close);
  if (!handle) return nullptr;
  return std::make_unique<SoundFile>(std::move(handle), info, name);
}

}  // namespace ingot::audio
