#pragma once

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

  // The engine has pages for as many texts as its batch. Places go out in the order of asking.
  void take_places(int64_t count);
  void give_places(int64_t count);
  // Returns once the encoder has no further window to work on. Windows then take their tokens in step, which
  // makes the steps few, full and alike.
  void encode_with_others(const std::function<void(DecoderSession&)>& encode);

  Engine& engine_;
  const Settings& settings_;

  std::mutex mutex_;  // for the counts below
  std::condition_variable places_changed_;
  int64_t places_asked_ = 0;
  int64_t places_given_;
  std::condition_variable round_ended_;
  int64_t rounds_ = 0;     // of windows that were encoded one after another
  int64_t entered_ = 0;    // windows in this round
  int64_t unencoded_ = 0;  // among them

  // Only the engine's thread uses these.
  std::optional<Executable> encode_;
  std::optional<Executable> align_;
  PageTable scratch_;
  Ticket last_encoded_ = 0;
};

// One window of sound on the device, for requests to be about.
class EncodedWindow {
 public:
  struct Needs {
    int texts = 1;  // at once
    bool alignment = false;
    const std::atomic<bool>& is_abandoned;  // it then throws in place of any further work
  };
  // A text that goes on from an earlier one by a token.
  struct Branch {
    size_t parent = 0;
    Token token = 0;
  };

  // Waits for places.
  EncodedWindow(Network& network, std::span<const float> features, const TranscribeOptions& options,
                Needs needs);
  ~EncodedWindow() { release(); }
  EncodedWindow(const EncodedWindow&) = delete;
  EncodedWindow& operator=(const EncodedWindow&) = delete;

  const Tokenizer* tokenizer() const { return network_.tokenizer(); }

  // Starts anew, with one text.
  Generation decode(Request request);
  // Replaces the texts with these, and returns the logits that follow each.
  std::vector<std::vector<float>> branch(std::span<const Branch> branches);
  // What the alignment heads make of a whole text.
  std::vector<HeadStates> align(std::span<const Token> tokens);

 private:
  void encode(DecoderSession& session, std::span<const float> features);
  void fork(DecoderSession& session, std::span<const Branch> branches);
  void clear_texts(DecoderSession& session);
  Batch batch_of(int64_t rows) const;
  void check_wanted() const;
  void release() noexcept;

  Network& network_;
  const TranscribeOptions& options_;
  Needs needs_;
  PageTable sound_;
  std::vector<Sequence> texts_;           // each lists the sound's pages too, without holding them
  std::vector<std::vector<float>> keys_;  // of each alignment head
  bool awaits_keys_ = false;              // the device may not have written them yet
};

}  // namespace ingot::windowed
