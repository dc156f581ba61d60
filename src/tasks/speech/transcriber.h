// Speech to text. Each kind of task is one loop around a model's functions, behind one interface.
#pragma once

#include <functional>

#include "artifact/artifact.h"
#include "audio/source.h"
#include "runtime/instance.h"
#include "text/tokenizer.h"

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
};

// Gives the device for a model that needs so many bytes. Call it once, before the factory returns.
using BackendOpener = std::function<std::unique_ptr<Backend>(int64_t bytes_needed)>;

// What every loop starts from: a device with the weights and state on it, and the tokenizer.
class SpeechSession {
 public:
  // `pages` for each state group. `working_bytes` is a rough allowance for activations.
  SpeechSession(const Artifact& artifact, const BackendOpener& open, std::vector<int64_t> pages,
                int64_t working_bytes = int64_t{256} << 20);

  Backend& backend() const { return *backend_; }
  Instance& instance() { return instance_; }
  // Null if the model has none.
  const Tokenizer* tokenizer() const { return tokenizer_ ? &*tokenizer_ : nullptr; }
  // Refuses a model that lacks it.
  const Function& function(std::string_view name) const;

 private:
  std::optional<Tokenizer> tokenizer_;
  std::unique_ptr<Backend> backend_;
  Instance instance_;
};

// The artifact outlives the transcriber.
std::unique_ptr<Transcriber> make_windowed_transcriber(const Artifact& artifact, const BackendOpener& open);
std::unique_ptr<Transcriber> make_transducer_transcriber(const Artifact& artifact, const BackendOpener& open);
std::unique_ptr<Transcriber> make_prompted_transcriber(const Artifact& artifact, const BackendOpener& open);
std::unique_ptr<Transcriber> make_streaming_transcriber(const Artifact& artifact, const BackendOpener& open);

}  // namespace ingot
