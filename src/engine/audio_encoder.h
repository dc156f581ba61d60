#pragma once

#include "artifact/artifact.h"
#include "audio/mel.h"
#include "runtime/executable.h"

namespace ingot {

// The encoder of a language model for audio takes windows of a fixed length, and each gives the same number
// of embeddings.
struct AudioWindow {
  // Refuses a model without such an encoder.
  explicit AudioWindow(const Artifact& artifact);

  int64_t windows_for(int64_t sample_count) const {
    return ceil_div(std::max<int64_t>(sample_count, 1), samples);
  }
  int64_t tokens_for(int64_t sample_count) const { return windows_for(sample_count) * embeddings; }
  // Of the encoder's own state group, the second.
  int64_t pages() const { return ceil_div(encoder_rows, kPageTokens); }

  audio::MelSettings mel;
  int64_t encoder_rows = 0;
  int64_t frames = 0;
  int64_t samples = 0;
  int64_t embeddings = 0;
  int64_t width = 0;
};

class AudioEncoder {
 public:
  AudioEncoder(Instance& instance, const AudioWindow& window);

  const AudioWindow& window() const { return window_; }
  // Of whole windows: the last is filled up with silence.
  std::vector<float> features(std::vector<float> samples) const;
  // [tokens, width]
  std::vector<float> embed(std::span<const float> features);

 private:
  Backend& backend_;
  AudioWindow window_;
  Executable encode_;
  PageTable scratch_;
};

}  // namespace ingot
