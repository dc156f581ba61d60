#pragma once

#include "tasks/language_model.h"

namespace ingot {

// A language model loaded on a device. The model outlives it.
class LanguageSession {
 public:
  LanguageSession(const LanguageModel& model, std::unique_ptr<Backend> backend, Capacity capacity);
  // On a back end that it shares, and that outlives it.
  LanguageSession(const LanguageModel& model, Backend& backend, Capacity capacity);

  Backend& backend() const { return instance_.backend(); }
  // Null unless the model hears.
  AudioEncoder* audio_encoder() { return audio_encoder_ ? &*audio_encoder_ : nullptr; }
  Decoder& decoder() { return decoder_; }
  // The prompt tokens of one step that suit the device.
  int64_t prefill_chunk() const;
  // For GenerateOptions::prompt_embeddings: the clips' in their places, and zeros between them. Empty unless
  // the model hears.
  std::vector<float> embed(const Prompt& prompt);

 private:
  std::unique_ptr<Backend> own_backend_;
  Instance instance_;
  Decoder decoder_;
  std::optional<AudioEncoder> audio_encoder_;
};

}  // namespace ingot
