#include "audio/downmix.h"

#include <algorithm>
#include <cmath>

namespace ingot::audio {
namespace {

// Spans of a tenth of a second hold several periods of the lowest voice, and less than a syllable.
constexpr int64_t kSpansASecond = 10;
// A sign changes over this part of a span, so that it does not click.
constexpr float kFade = 0.05F;
// Correlations. The room between them keeps the sign through pauses and noise.
constexpr double kOpposed = -0.6;
constexpr double kAgreed = 0.3;
// A sample of the frames tells as much. A prime keeps it out of step with any usual tone.
constexpr size_t kCorrelationStride = 7;

}  // namespace

Downmix::Downmix(int channels, int64_t rate)
    : channels_(channels), span_frames_(rate / kSpansASecond), signs_(channels, 1) {}

std::vector<float> Downmix::push(std::vector<float> frames) {
  if (channels_ == 1) return frames;
  waiting_.insert(waiting_.end(), frames.begin(), frames.end());
  const size_t size = span_frames_ * channels_;
  std::vector<float> samples;
  std::span<const float> rest = waiting_;
  while (rest.size() >= (frames.empty() ? 1 : size)) {
    const size_t count = std::min(size, rest.size());
    mix(rest.first(count), samples);
    rest = rest.subspan(count);
  }
  waiting_.erase(waiting_.begin(), waiting_.end() - std::ssize(rest));
  return samples;
}

void Downmix::mix(std::span<const float> frames, std::vector<float>& samples) {
  const size_t count = frames.size() / channels_;
  samples.resize(samples.size() + count);
  const std::span<float> sums = std::span(samples).last(count);
  const float step = 1 / (kFade * static_cast<float>(span_frames_));
  for (size_t channel = 0; channel < channels_; ++channel) {
    double product = 0;
    double own = 0;
    double others = 0;
    for (size_t frame = 0; channel > 0 && count == span_frames_ && frame < count;
         frame += kCorrelationStride) {
      const double sample = frames[(frame * channels_) + channel];
      const double sum = sums[frame];
      product += sample * sum;
      own += sample * sample;
      others += sum * sum;
    }
    float& sign = signs_[channel];
    const float old_sign = sign;
    if (product < kOpposed * std::sqrt(own * others)) sign = -1;
    if (product > kAgreed * std::sqrt(own * others)) sign = 1;
    const float change = has_begun_ ? sign - old_sign : 0;
    const float gain = sign;
    for (size_t frame = 0; frame < count; ++frame)
      sums[frame] += gain * frames[(frame * channels_) + channel];
    for (size_t frame = 0; change != 0 && frame < count; ++frame) {
      const float unfaded = std::max(0.0F, 1 - step * static_cast<float>(frame));
      sums[frame] -= change * unfaded * frames[(frame * channels_) + channel];
    }
  }
  for (float& sum : sums) sum /= static_cast<float>(channels_);
  has_begun_ = true;
}

}  // namespace ingot::audio
