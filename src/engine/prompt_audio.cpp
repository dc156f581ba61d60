#include "engine/prompt_audio.h"

namespace ingot {
namespace {

// The start of the clip's first window that ends after `position`, or the clip's end.
int64_t window_at(const Prompt::Clip& clip, const AudioWindow& window, int64_t position) {
  const int64_t passed = std::clamp<int64_t>(position - clip.position, 0, clip.tokens);
  return clip.position + passed / window.embeddings * window.embeddings;
}

}  // namespace

bool PromptAudio::lacks_features(size_t clip, int64_t start) const {
  return clips_[clip].position + clips_[clip].tokens > start && features_[clip].empty();
}

bool PromptAudio::lacks_features(int64_t start) const {
  for (size_t clip = 0; clip < clips_.size(); ++clip) {
    if (lacks_features(clip, start)) return true;
  }
  return false;
}

void PromptAudio::analyse(const AudioEncoder& encoder, int64_t start) {
  for (size_t clip = 0; clip < clips_.size(); ++clip) {
    if (lacks_features(clip, start)) features_[clip] = encoder.features(*clips_[clip].samples);
  }
}

int64_t PromptAudio::rows_in_reach(const AudioWindow& window, int64_t start) const {
  int windows = 0;
  for (const Prompt::Clip& clip : clips_) {
    for (int64_t at = window_at(clip, window, start); at < clip.position + clip.tokens;
         at += window.embeddings) {
      if (++windows == 2) return at - start;
    }
  }
  return INT64_MAX;
}

bool PromptAudio::embed(AudioEncoder& encoder, int64_t start, std::span<float> rows) {
  const AudioWindow& window = encoder.window();
  const int64_t width = window.width, end = start + std::ssize(rows) / width,
                size = window.frames * window.mel.bins;
  bool has_encoded = false;
  for (size_t index = 0; index < clips_.size(); ++index) {
    const Prompt::Clip& clip = clips_[index];
    const int64_t last = std::min(end, clip.position + clip.tokens);
    for (int64_t at = window_at(clip, window, start); at < last; at += window.embeddings) {
      if (std::exchange(window_start_, at) != at) {
        const int64_t number = (at - clip.position) / window.embeddings;
        embeddings_ = encoder.embed(std::span(features_[index]).subspan(number * size, size));
        has_encoded = true;
      }
      const int64_t from = std::max(start, at), to = std::min(end, at + window.embeddings);
      std::copy_n(&embeddings_[(from - at) * width], (to - from) * width, &rows[(from - start) * width]);
    }
  }
  return has_encoded;
}

}  // namespace ingot
