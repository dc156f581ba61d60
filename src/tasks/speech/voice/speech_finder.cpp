#include "tasks/speech/voice/speech_finder.h"

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

constexpr size_t kFrame = VoiceDetector::kFrameSamples;
// Shares of the threshold. A lost word costs more than a second of noise, so both lie far below it.
constexpr float kShareToStart = 0.6F;
constexpr float kShareToGoOn = 0.3F;
// A run of frames is speech once so many are above the threshold. A click or a drum gives one.
constexpr int kSureFrames = 2;
constexpr int kMostDoubtfulFrames = 16;

std::span<const float> whole_frames(std::span<const float> samples) {
  return samples.first(samples.size() / kFrame * kFrame);
}

}  // namespace

SpeechFinder::SpeechFinder(std::optional<float> threshold, FrameHandler on_frame)
    : threshold_(threshold), on_frame_(std::move(on_frame)) {}

void SpeechFinder::push(std::span<const float> samples) {
  if (!threshold_) {
    for (size_t at = 0; at < samples.size(); at += kFrame)
      on_frame_(samples.subspan(at, std::min(kFrame, samples.size() - at)), true);
    return;
  }
  samples_.insert(samples_.end(), samples.begin(), samples.end());
  const std::span<const float> unheard = std::span(samples_).subspan(doubtful_ * kFrame);
  judge_all(detector_.push(whole_frames(unheard)));
}

void SpeechFinder::push_span(std::vector<float> span, int64_t threads) {
  if (!threshold_) return push(span);
  if (std::ssize(spans_) >= threads) spans_.front().probabilities.wait();
  std::future<std::vector<float>> probabilities = detector_.push_span(whole_frames(span));
  spans_.push_back({std::move(span), std::move(probabilities)});
  while (!spans_.empty() &&
         spans_.front().probabilities.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    take_span();
}

void SpeechFinder::catch_up() {
  while (!spans_.empty()) take_span();
}

void SpeechFinder::take_span() {
  Span span = std::move(spans_.front());
  spans_.pop_front();
  samples_.insert(samples_.end(), span.samples.begin(), span.samples.end());
  judge_all(span.probabilities.get());
}

void SpeechFinder::judge_all(std::span<const float> probabilities) {
  for (const float probability : probabilities) judge(probability);
  samples_.erase(samples_.begin(), samples_.begin() + static_cast<ptrdiff_t>(std::exchange(passed_, 0)));
}

void SpeechFinder::flush() {
  catch_up();
  doubtful_ += samples_.size() > doubtful_ * kFrame;
  pass_on(is_speaking_ || sure_ > 0);
  samples_.clear();
  passed_ = 0;
}

void SpeechFinder::judge(float probability) {
  const bool is_under_way = is_speaking_ || doubtful_ > 0;
  ++doubtful_;
  sure_ += probability >= *threshold_;
  if (probability < *threshold_ * (is_under_way ? kShareToGoOn : kShareToStart)) {
    pass_on(false);
  } else if (is_speaking_ || sure_ >= kSureFrames || doubtful_ >= kMostDoubtfulFrames) {
    pass_on(is_speaking_ || sure_ > 0);
  }
}

void SpeechFinder::pass_on(bool is_speech) {
  is_speaking_ = is_speech;
  sure_ = 0;
  for (; doubtful_ > 0; --doubtful_) {
    const size_t size = std::min(kFrame, samples_.size() - passed_);
    on_frame_(std::span(samples_).subspan(std::exchange(passed_, passed_ + size), size), is_speech);
  }
}

}  // namespace ingot
