#pragma once

#include "tasks/audio_encoder.h"
#include "tasks/generate.h"
#include "tasks/speech/transcriber.h"

namespace ingot {

// A language model with audio in its prompt.
class Listener {
 public:
  using TensorHandler = decltype(TranscribeOptions::on_tensor);

  // With room for so many samples, and for so many tokens of text and answer.
  Listener(const Artifact& artifact, const BackendOpener& open, int64_t samples, int64_t text_tokens);

  const SpeechSession& session() const { return session_; }
  // The ids of one of the task's lists, such as "after_request".
  std::vector<Token> tokens(std::string_view key) const;
  // Ordinary text, in which the spelling of a control token means nothing.
  std::vector<Token> encode(std::string_view text) const;

  // Continues the prompt: "before_audio", the audio, then `after_audio`. In `prompt`, audio has the id -1.
  Generation answer(std::vector<float> samples, std::span<const Token> after_audio, GenerateOptions options,
                    const std::function<bool(Token)>& on_token = {}, const TensorHandler& on_tensor = {});
  const std::vector<Token>& prompt() const { return prompt_; }

 private:
  const Json& task_;
  AudioWindow window_;
  SpeechSession session_;
  AudioEncoder encoder_;
  Decoder decoder_;
  Sequence sequence_;
  std::vector<Token> prompt_;
};

}  // namespace ingot
