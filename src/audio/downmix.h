#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::audio {

// Averages channels. One that opposes the others, as after a miswired cable, would cancel them, and so is
// inverted for as long as it does.
class Downmix {
 public:
  Downmix(int channels, int64_t rate);

  // Takes interleaved frames, and gives the samples that are ready. No frames mean the end.
  std::vector<float> push(std::vector<float> frames);

 private:
  void mix(std::span<const float> frames, std::vector<float>& samples);

  size_t channels_;
  size_t span_frames_;  // how many are judged together
  std::vector<float> signs_;
  std::vector<float> waiting_;
  bool has_begun_ = false;
};

}  // namespace ingot::audio
