#include <soxr.h>

#include <algorithm>
#include <cmath>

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
      : recording_(std::move(recording)),
        format_(recording_->format()),
        name_(std::move(name)),
        should_stop_(std::move(should_stop)) {
    if (format_.rate < kLowestRate || format_.rate > kHighestRate) {
      refuse("{}: claims {} samples a second, expected {} to {}. The file is damaged", name_, format_.rate,
             kLowestRate, kHighestRate);
    }
    if (format_.rate == kSampleRate) return;
    soxr_error_t error = nullptr;
    resampler_.reset(
        soxr_create(static_cast<double>(format_.rate), kSampleRate, 1, &error, nullptr, nullptr, nullptr));
    check(error);
  }

  size_t read(std::span<float> samples) override {
    while (!samples.empty() && !ended_) {
      if (pending_.empty() && !drained_) decode_more();
      const size_t count = resampler_ ? resample(samples) : copy(samples);
      if (count > 0) return count;
      ended_ = drained_;
    }
    return 0;
  }

  std::optional<double> seconds() const override {
    if (!format_.frames) return std::nullopt;
    return static_cast<double>(*format_.frames) / static_cast<double>(format_.rate);
  }

  std::string name() const override { return name_; }

 private:
  void check(soxr_error_t error) const {
    if (error != nullptr) fail("{}: cannot be resampled: {}", name_, error);
  }

  void decode_more() {
    block_ = should_stop_ && should_stop_() ? std::vector<float>() : recording_->read();
    const size_t frames = block_.size() / format_.channels;
    for (size_t frame = 0; frame < frames; ++frame) {
      float sum = 0;
      for (int channel = 0; channel < format_.channels; ++channel)
        sum += block_[(frame * format_.channels) + channel];
      block_[frame] = sum / static_cast<float>(format_.channels);
      if (!(std::abs(block_[frame]) <= kLoudest)) {
        refuse("{}: holds the sample {}, where sound lies between -1 and 1. It is damaged, or is not float32",
               name_, block_[frame]);
      }
    }
    pending_ = std::span(block_).first(frames);
    drained_ = frames == 0;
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
    check(soxr_process(resampler_.get(), drained_ ? nullptr : pending_.data(), pending_.size(), &taken,
                       samples.data(), samples.size(), &count));
    pending_ = pending_.subspan(taken);
    return count;
  }

  std::unique_ptr<Recording> recording_;
  SoundFormat format_;
  std::string name_;
  std::function<bool()> should_stop_;
  std::unique_ptr<soxr, decltype(&soxr_delete)> resampler_{nullptr, soxr_delete};
  std::vector<float> block_;
  std::span<const float> pending_;  // the part of block_ that has not been passed on
  bool drained_ = false;            // whether the recording has ended
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Source> to_source(std::unique_ptr<Recording> recording, std::string name,
                                  std::function<bool()> should_stop) {
  return std::make_unique<Resampled>(std::move(recording), std::move(name), std::move(should_stop));
}

}  // namespace ingot::audio
