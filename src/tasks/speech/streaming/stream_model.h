#pragma once

#include "audio/mel.h"
#include "tasks/decoder.h"
#include "tasks/speech/transcriber.h"

namespace ingot {

// A causal encoder and a decoder that advance together: every few mel frames give one embedding, which is
// added to that of the last token to give the next token. Both slide their windows, so memory stays constant.
class StreamModel {
 public:
  // The most positions of one advance(). A file's encoder steps are this large, and so bound by arithmetic.
  static constexpr int64_t kMostPositions = 64;

  StreamModel(const Artifact& artifact, const BackendOpener& open);

  const SpeechSession& session() const { return session_; }
  const audio::MelSettings& mel() const { return mel_; }
  int64_t frames_per_position() const { return frames_.factor; }

  // Starts a stream whose first tokens are `prompt`.
  void begin(std::vector<Token> prompt, int32_t delay, const TranscribeOptions& options);
  // Takes the mel frames of some positions. Returns the token that follows each, or -1 within the prompt.
  std::vector<Token> advance(std::span<const float> frames);

 private:
  Tensor encode(std::span<const float> frames, int64_t positions);
  void decode(std::span<const Token> tokens, Region embeddings, Token* sample);

  audio::MelSettings mel_;
  SpeechSession session_;
  Executable condition_;
  Executable encoder_;
  Decoder decoder_;
  Sequence sequence_;
  // The rows of the encoder's inputs for a number of positions.
  Dim frames_, mask_rows_, encoder_rows_;
  int64_t encoder_window_;

  const TranscribeOptions* options_ = nullptr;
  std::vector<Token> prompt_;
  std::vector<Argument> arguments_;  // the embeddings, then what conditioning gave
  std::vector<float> features_;      // the frames that the convolutions remember, then the new ones
};

}  // namespace ingot
