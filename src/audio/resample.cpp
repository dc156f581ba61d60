#include <soxr.h>

#include <algorithm>
#include <cmath>

#include "audio/downmix.h"
#include "audio/recording.h"
#include "base/error.h"

namespace ingot::audio {
namespace {

constexpr int64_t kLowestRate = 1000;
constexpr int64_t kHighestRate = 1'536'000;
// Full scale is 1, and some programs write floats on the scale of 16-bit integers.
constexpr float kLoudest = 1e6F;

class Resampled : public Source {
 public:
  Resampled(std::unique_ptr<Recording> recording, std::string name, std::function<bool()> should_stop)
      : recording_(std::move(recording)), name_(std::move(name)), should_stop_(std::move(should_stop)) {
    begin_stretch();
    if (format_.frames) seconds_ = static_cast<double>(*format_.frames) / static_cast<double>(format_.rate);
  }

  size_t read(std::span<float> samples) override {
    while (!samples.empty() && !ended_) {
      while (pending_.empty() && !drained_) decode_more();
      const bool is_flushing = pending_.empty();
      const size_t count = resampler_ ? resample(samples) : copy(samples);
      if (count > 0) return count;
      if (!is_flushing) continue;
      ended_ = next_stretch_.empty();
      if (!ended_) begin_stretch();
    }
    return 0;
  }

  std::optional<double> seconds() const override { return seconds_; }

  std::string name() const override { return name_; }

 private:
  void check(soxr_error_t error) const {
    if (error != nullptr) fail("{}: cannot be resampled: {}", name_, error);
  }

  // A stretch has one rate and one number of channels.
  void begin_stretch() {
    format_ = recording_->format();
    if (format_.rate < kLowestRate || format_.rate > kHighestRate) {
      refuse("{}: claims {} samples a second, expected {} to {}. The file is damaged", name_, format_.rate,
             kLowestRate, kHighestRate);
    }
    downmix_ = Downmix(format_.channels, format_.rate);
    drained_ = false;
    resampler_.reset();
    if (format_.rate == kSampleRate) return;
    soxr_error_t error = nullptr;
    resampler_.reset(
        soxr_create(static_cast<double>(format_.rate), kSampleRate, 1, &error, nullptr, nullptr, nullptr));
    check(error);
  }

  // None at the end of the stretch.
  std::vector<float> read_frames() {
    if (!next_stretch_.empty()) return std::exchange(next_stretch_, {});
    if (should_stop_ && should_stop_()) return {};
    std::vector<float> frames = recording_->read();
    const SoundFormat format = recording_->format();
    if (format.rate == format_.rate && format.channels == format_.channels) return frames;
    next_stretch_ = std::move(frames);
    return {};
  }

  void decode_more() {
    std::vector<float> frames = read_frames();
    const auto is_sound = [](float sample) { return std::abs(sample) <= kLoudest; };
    // Unlike a search, a count runs on vectors.
    if (std::ranges::count_if(frames, is_sound) < std::ssize(frames)) {
      refuse("{}: holds the sample {}, where sound lies between -1 and 1. It is damaged, or is not float32",
             name_, *std::ranges::find_if_not(frames, is_sound));
    }
    drained_ = frames.empty();
    block_ = downmix_.push(std::move(frames));
    pending_ = block_;
  }

  size_t copy(std::span<float> samples) {
    const size_t count = std::min(samples.size(), pending_.size());
    std::ranges::copy(pending_.first(count), samples.begin());
    pending_ = pending_.subspan(count);
    return count;
  }

  size_t resample(std::span<float> samples) {
    size_t taken = 0;
    size_t count = 0;
    // No input tells soxr to give out what its filter still holds.
    check(soxr_process(resampler_.get(), pending_.empty() ? nullptr : pending_.data(), pending_.size(),
                       &taken, samples.data(), samples.size(), &count));
    pending_ = pending_.subspan(taken);
    return count;
  }

  std::unique_ptr<Recording> recording_;
  SoundFormat format_;
  std::optional<double> seconds_;
  std::string name_;
  std::function<bool()> should_stop_;
  std::unique_ptr<soxr, decltype(&soxr_delete)> resampler_{nullptr, soxr_delete};
  Downmix downmix_{1, kSampleRate};
  std::vector<float> next_stretch_;  // its first frames, while this one drains
  std::vector<float> block_;
  std::span<const float> pending_;  // the part of block_ that has not been passed on
  bool drained_ = false;            // whether the stretch has ended
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Source> to_source(std::unique_ptr<Recording> recording, std::string name,
                                  std::function<bool()> should_stop) {
  return std::make_unique<Resampled>(std::move(recording), std::move(name), std::move(should_stop));
}

}  // namespace ingot::audio
