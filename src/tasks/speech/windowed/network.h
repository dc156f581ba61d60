#pragma once

#include <semaphore>

#include "tasks/speech/transcriber.h"
#include "tasks/speech/windowed/alignment.h"
#include "tasks/speech/windowed/settings.h"

namespace ingot::windowed {

// Beside the decoder, which the engine runs, a module has
//
//   encode(features: f32[frames, bins]) -> (encoder: f32[positions, width], keys: f32[positions, size]...)
//   align(tokens: i32[tokens], positions: i32[tokens]) -> (queries: f32[tokens, size]...)
//
// Its state groups hold the text, the sound, and the encoder's scratch. Threads may share this.
class Network {
 public:
  Network(Engine& engine, const Settings& settings);

  const Tokenizer* tokenizer() const { return engine_.model().shared_tokenizer().get(); }

 private:
  friend class EncodedWindow;

  Engine& engine_;
  const Settings& settings_;
  std::counting_semaphore<> places_;  // for as many windows as the engine's batch
  // Only the engine's thread uses these.
  std::optional<Executable> encode_;
  std::optional<Executable> align_;
  PageTable scratch_;
};

// One window of sound on the device, for requests to be about.
class EncodedWindow {
 public:
  // Waits for a place.
  EncodedWindow(Network& network, std::span<const float> features, const TranscribeOptions& options);
  ~EncodedWindow() { release(); }
  EncodedWindow(const EncodedWindow&) = delete;
  EncodedWindow& operator=(const EncodedWindow&) = delete;

  const Tokenizer* tokenizer() const { return network_.tokenizer(); }

  // Starts the text anew.
  Generation decode(Request request);
  // What the alignment heads make of a whole text. The options have asked for word timestamps.
  std::vector<HeadStates> align(std::span<const Token> tokens);

 private:
  void encode(DecoderSession& session, std::span<const float> features, const TranscribeOptions& options);
  Batch batch_of(int64_t rows) const;
  void release() noexcept;

  Network& network_;
  Sequence sequence_;
  std::vector<std::vector<float>> keys_;  // of each alignment head
};

}  // namespace ingot::windowed
