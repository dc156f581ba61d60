#include <sndfile.h>

#include <algorithm>
#include <cstdio>

#include "audio/containers.h"
#include "audio/recording.h"
#include "base/error.h"

namespace ingot::audio {
namespace {

constexpr sf_count_t kBlockFrames = 4096;
// More than a header takes.
constexpr int64_t kHeaderBytes = 1 << 12;
// More than the ratio of an MP3's largest frames to its smallest.
constexpr int64_t kFarFactor = 64;

class SoundFile : public Recording {
 public:
  explicit SoundFile(FileRange file) : file_(std::move(file)) {}
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  // False if libsndfile cannot decode it.
  bool open() {
    if (!open_decoder(End::kTrue)) return false;
    // libsndfile believes the zeros that a program leaves in the header when it writes to a pipe.
    if (info_.frames == 0 && file_.size() > kHeaderBytes) return false;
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
    if (failure_) std::rethrow_exception(failure_);
    // What follows the last frame does not matter.
    const bool is_done = is_mpeg_ ? offset_ >= file_.size() : position_ >= info_.frames;
    if (sf_error(decoder_.get()) != SF_ERR_NO_ERROR && !is_done)
      refuse_incomplete(file_.name(),
                        str("after {:.1f} s: {}", seconds(position_), sf_strerror(decoder_.get())));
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
    SF_VIRTUAL_IO io{.get_filelen = [](void* user) -> sf_count_t { return of(user).file_.size(); },
                     .seek = [](sf_count_t offset, int whence, void* user) -> sf_count_t {
                       return of(user).seek(offset, whence);
                     },
                     .read = [](void* to, sf_count_t size, void* user) -> sf_count_t {
                       return of(user).copy_to(static_cast<char*>(to), size);
                     },
                     .tell = [](void* user) -> sf_count_t { return of(user).seek(0, SEEK_CUR); }};
    seek(0, SEEK_SET);
    info_ = {};
    decoder_.reset(sf_open_virtual(&io, SFM_READ, &info_, this));
    return decoder_ != nullptr;
  }

  void check_end() const {
    // Ogg's length comes from a clock, which need not have started with the file.
    const double slack = (info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_OGG ? 1 : kSlackSeconds;
    if (const double missing = seconds(format().frames.value_or(0) - position_); missing > slack)
      refuse_incomplete(file_.name(), str("it ends {:.1f} s sooner than its header says", missing));
  }

  // No exception may pass through libsndfile.
  int64_t copy_to(char* to, int64_t size) {
    try {
      const std::string_view bytes = file_.at(offset_, size);
      std::ranges::copy(bytes, to);
      offset_ += std::ssize(bytes);
      return std::ssize(bytes);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      return 0;
    }
  }

  int64_t seek(int64_t offset, int whence) {
    if (whence == SEEK_END && end_ == End::kHidden) return -1;
    const int64_t origin = whence == SEEK_END ? file_.size() : offset_;
    const int64_t from = whence == SEEK_SET ? 0 : origin;
    if (offset < -from || offset > INT64_MAX / kFarFactor - from) return -1;
    offset_ = from + offset;
    return whence == SEEK_END && end_ == End::kFar ? offset_ * kFarFactor : offset_;
  }
  double seconds(int64_t frames) const { return static_cast<double>(frames) / info_.samplerate; }

  FileRange file_;
  int64_t offset_ = 0;
  std::exception_ptr failure_;
  SF_INFO info_{};
  End end_ = End::kTrue;
  bool is_mpeg_ = false;
  int64_t position_ = 0;
  std::unique_ptr<SNDFILE, decltype(&sf_close)> decoder_{nullptr, sf_close};
};

}  // namespace

std::unique_ptr<Recording> open_with_sndfile(const FileRange& file) {
  auto sound = std::make_unique<SoundFile>(file);
  return sound->open() ? std::move(sound) : nullptr;
}

}  // namespace ingot::audio
