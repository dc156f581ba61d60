#pragma once

#include <deque>
#include <functional>
#include <future>
#include <optional>

#include "tasks/speech/voice/detector.h"

namespace ingot {

// Passes sound on in short frames, each marked as speech or not, at most half a second late.
class SpeechFinder {
 public:
  static constexpr float kUsualThreshold = 0.5F;
  using FrameHandler = std::function<void(std::span<const float> samples, bool is_speech)>;

  // `threshold` is the probability at which the detector is believed. Without one, all counts as speech.
  SpeechFinder(std::optional<float> threshold, FrameHandler on_frame);

  void push(std::span<const float> samples);
  // In place of push(), for the detector's whole spans and then a last one. It hears up to `threads` at once,
  // while this one passes on those before and its caller reads the next.
  void push_span(std::vector<float> span, int64_t threads);
  // Passes on all such spans.
  void catch_up();
  // Passes on all that it holds. More may follow.
  void flush();

 private:
  struct Span {
    std::vector<float> samples;
    std::future<std::vector<float>> probabilities;
  };

  void take_span();
  void judge_all(std::span<const float> probabilities);
  void judge(float probability);
  void pass_on(bool is_speech);

  std::optional<float> threshold_;
  FrameHandler on_frame_;
  VoiceDetector detector_;
  std::vector<float> samples_;
  size_t passed_ = 0;  // of them
  int doubtful_ = 0;   // frames after those that the detector has heard, which may yet prove speech
  int sure_ = 0;       // among them
  bool is_speaking_ = false;
  std::deque<Span> spans_;  // last, since their threads use the detector
};

}  // namespace ingot
