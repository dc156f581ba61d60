// Speech to text. Each kind of task cuts the sound into the engine's requests in its own way.
#pragma once

#include <functional>

#include "audio/source.h"
#include "engine/engine.h"

namespace ingot {

// Times are in seconds from the start of the source. Text keeps its leading space, so that pieces
// concatenate.
struct Word {
  double start = 0;
  double end = 0;
  std::string text;
};

struct Segment {
  double start = 0;
  double end = 0;
  std::string text;  // empty if the model has no tokenizer
  std::vector<Token> tokens;
  std::vector<Word> words;   // with TranscribeOptions::word_timestamps
  std::vector<Word> pieces;  // the same for each token, from a model that times those
};

struct TranscribeOptions {
  std::string language;    // a code such as "de"; empty for the checkpoint's, or to detect it
  bool translate = false;  // into English
  bool timestamps = true;  // false lets a model that writes times as tokens go without them
  bool word_timestamps = false;
  std::string prompt;  // text that is taken to precede the audio
  std::optional<int> delay_ms;
  bool live = false;                      // hand on words as soon as they are known
  std::optional<int64_t> max_new_tokens;  // for each window or piece
  bool fallback = true;                   // decode a window that looks wrong again, at a higher temperature
  std::shared_ptr<const Origin> origin;   // as in Request

  // Either may be empty. Tensors ("features", "encoder", "logits") are for comparing stages with a reference.
  std::function<void(std::string_view name, const Shape& shape, std::span<const float> values)> on_tensor;
  std::function<void(double seconds_done)> on_progress;
};

struct TranscriptSummary {
  std::string language;  // empty if the model does not tell
  double audio_seconds = 0;
  bool translated = false;  // as asked, or by the checkpoint's default
};

using SegmentHandler = std::function<void(const Segment&)>;

class Transcriber {
 public:
  virtual ~Transcriber() = default;

  // Reads `source` to its end. Refuses options that it cannot honour before it reads anything. It may be
  // called again, also after it has thrown.
  virtual TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                                       const SegmentHandler& on_segment) = 0;
  // How many threads may transcribe at once. Their windows then share the engine's steps.
  virtual int64_t batch() const { return 1; }
  // Whether a transcription may pause in on_progress while another goes on.
  virtual bool can_interleave() const { return true; }
  // Fails if the device has stopped working.
  virtual void check_device() = 0;
};

// One whose tokens come from an engine, which outlives it.
class EngineTranscriber : public Transcriber {
 public:
  explicit EngineTranscriber(Engine& engine) : engine_(engine) {}

  void check_device() override {
    engine_.run([](DecoderSession& session) { session.backend().finish(); });
  }

 protected:
  Engine& engine() const { return engine_; }
  const Json& task() const { return engine_.model().artifact().task(); }
  // Null if the model has none.
  const Tokenizer* tokenizer() const { return engine_.model().shared_tokenizer().get(); }

 private:
  Engine& engine_;
};

// A rough allowance for an encoder's activations.
inline constexpr int64_t kEncoderBytes = int64_t{256} << 20;

DecoderTraits windowed_traits(const Artifact& artifact);
DecoderTraits streaming_traits(const Artifact& artifact);
// The context in which a language model takes whole pieces of a recording: its engine's longest_context.
int64_t prompted_context(const DecoderModel& model);
int64_t transducer_memory(const Artifact& artifact);

std::unique_ptr<Transcriber> make_windowed_transcriber(Engine& engine);
std::unique_ptr<Transcriber> make_prompted_transcriber(Engine& engine);
std::unique_ptr<Transcriber> make_streaming_transcriber(Engine& engine);
// A transducer has no decoder for the engine to run. The artifact outlives it.
std::unique_ptr<Transcriber> make_transducer_transcriber(const Artifact& artifact,
                                                         std::unique_ptr<Backend> backend);

}  // namespace ingot
