#pragma once

#include "engine/audio_encoder.h"
#include "engine/prompt.h"

namespace ingot {

// Turns the clips of one prompt into embeddings as the prompt is read. It encodes a window at a time, so that
// a long recording holds up other requests no more than a short one.
class PromptAudio {
 public:
  // The clips outlive it.
  explicit PromptAudio(std::span<const Prompt::Clip> clips) : clips_(clips), features_(clips.size()) {}

  // Whether analyse() must come before the prompt is read from `start` on.
  bool lacks_features(int64_t start) const;
  // Leaves the device alone, so any thread may do it.
  void analyse(const AudioEncoder& encoder, int64_t start);

  // How many rows from `start` on need no more than one window.
  int64_t rows_in_reach(const AudioWindow& window, int64_t start) const;
  // Writes the embeddings among the rows from `start` on. True if the encoder had to run.
  bool embed(AudioEncoder& encoder, int64_t start, std::span<float> rows);

 private:
  bool lacks_features(size_t clip, int64_t start) const;

  std::span<const Prompt::Clip> clips_;
  std::vector<std::vector<float>> features_;  // for each clip
  int64_t window_start_ = -1;                 // in the prompt, of the window that was encoded last
  std::vector<float> embeddings_;
};

}  // namespace ingot
