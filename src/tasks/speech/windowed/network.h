#pragma once

#include <array>

#include "tasks/decoder.h"
#include "tasks/speech/transcriber.h"
#include "tasks/speech/windowed/alignment.h"
#include "tasks/speech/windowed/settings.h"

namespace ingot::windowed {

// Calls a module's `forward`, as Decoder describes it, and
//
//   encode(features: f32[frames, bins]) -> (encoder: f32[positions, width], keys: f32[positions, size]...)
//   align(tokens: i32[tokens], positions: i32[tokens]) -> (queries: f32[tokens, size]...)
//
// Its state groups hold the text, the sound, and the encoder's scratch. Logits may be changed, and are valid
// until the next call.
class Network {
 public:
  Network(const Artifact& artifact, const Settings& settings, const BackendOpener& open);

  const Tokenizer* tokenizer() const { return session_.tokenizer(); }
  int64_t vocabulary() const { return decoder_.vocabulary(); }

  // Makes this the window that all later text is about.
  void encode(std::span<const float> features);
  std::vector<float> read_encoder();

  // Starts the text anew, and gives the logits of the prompt's last `rows`.
  std::span<float> begin(std::span<const Token> prompt, int64_t rows);
  // With `look_ahead`, a GPU goes on with its likeliest token while the host filters the logits. That step
  // is kept if the next call brings the same token, as it nearly always does.
  std::span<float> extend(Token token, bool look_ahead);

  // What the alignment heads make of a whole text. It replaces the text so far.
  std::vector<HeadStates> align(std::span<const Token> tokens);

 private:
  struct Step {
    std::vector<float> logits;
    std::vector<Token> likeliest;
    Ticket ticket = 0;
  };

  void forget_text();
  Batch batch_of(int64_t rows) const;
  void queue(Step& step, std::span<const Token> tokens, int64_t rows);
  std::span<float> await(Step& step);
  void queue_read(const Tensor& tensor, std::vector<float>& into);

  const Settings& settings_;
  SpeechSession session_;
  Executable encode_;
  Executable align_;
  Decoder decoder_;
  Sequence sequence_;
  std::vector<Tensor> encoded_;
  std::array<Step, 2> steps_;
  size_t latest_ = 0;      // the step whose logits were last handed out
  bool is_ahead_ = false;  // whether the other step has been queued on a guess
  Finisher finisher_{session_.backend()};
};

}  // namespace ingot::windowed
