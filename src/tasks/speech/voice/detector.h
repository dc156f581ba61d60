#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace ingot {

// Tells how likely each frame of one recording is to hold speech. It runs on the processor, wherever the
// speech model does: its steps are far too small for a GPU.
class VoiceDetector {
 public:
  static constexpr int64_t kFrameSamples = 512;
  // The network gets used to a monotonous voice, and within minutes takes a sixth of it for noise. So it
  // starts afresh for each span of so many frames, a second before it. Spans can then also run side by side.
  static constexpr int64_t kSpanFrames = 512;

  // The network misses a voice that is 30 dB down, the more so after a loud one. With `levels`, it hears
  // quiet sound amplified.
  explicit VoiceDetector(bool levels = true);
  ~VoiceDetector();
  VoiceDetector(const VoiceDetector&) = delete;
  VoiceDetector& operator=(const VoiceDetector&) = delete;

  // Takes the next whole frames. The result does not depend on how many come at once, but for rounding.
  std::vector<float> push(std::span<const float> frames);
  // In place of push(), for whole spans and then a last one. Each is heard on a thread of its own, and its
  // future must go before the detector does.
  std::future<std::vector<float>> push_span(std::span<const float> frames);

 private:
  class Network;

  // Frames of one span. If they start it, its lead comes before them.
  struct Sound {
    std::vector<float> samples;  // from the first frame's context on
    std::vector<float> gains;    // for each frame
    int64_t lead = 0;
    bool starts_span = false;
  };

  Sound take(std::span<const float> frames);
  std::vector<float> hear(const Sound& sound);
  float gain_for(std::span<const float> frame);

  bool levels_;
  float loudness_ = 0;
  int64_t frames_ = 0;  // so far
  Sound recent_;        // the lead that a new span would have

  std::mutex mutex_;
  std::vector<std::unique_ptr<Network>> idle_networks_;  // the last is where push() left it
};

}  // namespace ingot
