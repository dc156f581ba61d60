#pragma once

#include "engine/decoder_model.h"

namespace ingot {

InstanceOptions instance_options(const DecoderModel& model, const Backend& backend, Capacity capacity);

// A model's weights and state on a device. The model and the back end outlive it.
class DecoderSession {
 public:
  DecoderSession(const DecoderModel& model, Backend& backend, Capacity capacity);

  Backend& backend() const { return instance_.backend(); }
  Instance& instance() { return instance_; }
  Decoder& decoder() { return decoder_; }
  // Null unless the model takes images.
  const Vision* vision() const { return vision_; }
  // Null unless the model takes audio.
  AudioEncoder* audio_encoder() { return audio_encoder_ ? &*audio_encoder_ : nullptr; }

 private:
  const Vision* vision_;
  Instance instance_;
  Decoder decoder_;
  std::optional<AudioEncoder> audio_encoder_;
};

}  // namespace ingot
