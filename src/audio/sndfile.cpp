#include <sndfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audio/recording.h"
#include "base/notice.h"
#include "base/strings.h"

namespace ingot::audio {
namespace {

constexpr sf_count_t kBlockFrames = 4096;
// More than the tags at the end of an MP3 usually take.
constexpr int64_t kTrailerBytes = 1 << 14;
// More than the ratio of an MP3's largest frames to its smallest.
constexpr int64_t kFarFactor = 64;

class SoundFile : public Recording {
 public:
  SoundFile(Descriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  // False if libsndfile cannot decode it.
  bool open() {
    if (!open_decoder(End::kTrue)) return false;
    is_mpeg_ = (info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG;
    // For an MP3 that does not state its length, the decoder guesses one from the first frame and the file's
    // size, and stops there. Such a file does not open without a size, and is then given an enormous one.
    return !is_mpeg_ || open_decoder(End::kHidden) || open_decoder(End::kFar);
  }

  SoundFormat format() const override {
    const bool has_length = info_.frames != SF_COUNT_MAX && end_ != End::kFar;
    return {info_.samplerate, info_.channels,
            has_length ? std::optional<int64_t>(info_.frames) : std::nullopt};
  }

  std::vector<float> read() override {
    std::vector<float> samples(kBlockFrames * info_.channels);
    const sf_count_t frames = sf_readf_float(decoder_.get(), samples.data(), kBlockFrames);
    position_ += frames;
    if (sf_error(decoder_.get()) != SF_ERR_NO_ERROR && !(is_mpeg_ && unread_bytes() <= 0))
      refuse("{}: is damaged after {:.1f} s: {}", name_, seconds(position_), sf_strerror(decoder_.get()));
    if (frames == 0) check_end();
    samples.resize(frames * info_.channels);
    return samples;
  }

 private:
  // What the decoder is told when it seeks the end of the file.
  enum class End : uint8_t { kTrue, kHidden, kFar };

  static SoundFile& of(void* user) { return *static_cast<SoundFile*>(user); }

  bool open_decoder(End end) {
    end_ = end;
    SF_VIRTUAL_IO io{.get_filelen = [](void* user) -> sf_count_t { return of(user).file_size(); },
                     .seek = [](sf_count_t offset, int whence, void* user) -> sf_count_t {
                       return of(user).seek(offset, whence);
                     },
                     .read = [](void* to, sf_count_t size, void* user) -> sf_count_t {
                       return std::max<ssize_t>(::read(of(user).file_.number(), to, size), 0);
                     },
                     .tell = [](void* user) -> sf_count_t { return of(user).seek(0, SEEK_CUR); }};
    seek(0, SEEK_SET);
    info_ = {};
    decoder_.reset(sf_open_virtual(&io, SFM_READ, &info_, this));
    return decoder_ != nullptr;
  }

  void check_end() const {
    if (format().frames > position_ + info_.samplerate) {
      notice("{}: ends {:.1f} s sooner than its header says. It may have been cut short", name_,
             seconds(info_.frames - position_));
    } else if (is_mpeg_ && unread_bytes() > kTrailerBytes) {
      notice(
          "{}: has {} more after the {:.1f} s that were decoded. If it joins several MP3s, give each alone",
          name_, human_bytes(unread_bytes()), seconds(position_));
    }
  }

  int64_t file_size() const {
    struct stat status{};
    return ::fstat(file_.number(), &status) == 0 ? status.st_size : 0;
  }
  int64_t seek(int64_t offset, int whence) const {
    if (whence == SEEK_END && end_ == End::kHidden) return -1;
    const int64_t position = ::lseek(file_.number(), offset, whence);
    return whence == SEEK_END && end_ == End::kFar ? position * kFarFactor : position;
  }
  int64_t unread_bytes() const { return file_size() - seek(0, SEEK_CUR); }
  double seconds(int64_t frames) const { return static_cast<double>(frames) / info_.samplerate; }

  Descriptor file_;
  std::string name_;
  SF_INFO info_{};
  End end_ = End::kTrue;
  bool is_mpeg_ = false;
  int64_t position_ = 0;
  std::unique_ptr<SNDFILE, decltype(&sf_close)> decoder_{nullptr, sf_close};
};

}  // namespace

std::unique_ptr<Recording> open_with_sndfile(const Descriptor& file, const std::string& name) {
  auto sound = std::make_unique<SoundFile>(file.from_start(), name);
  return sound->open() ? std::move(sound) : nullptr;
}

}  // namespace ingot::audio
