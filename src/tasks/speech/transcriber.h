// Speech to text. Each kind of task turns pieces of sound into the engine's requests in its own way.
#pragma once

#include "engine/engine.h"
#include "tasks/speech/recognizer.h"

namespace ingot {

class Transcriber {
 public:
  // The options that only some kinds of model honour.
  struct Abilities {
    bool language = false;
    bool translate = false;
    bool word_timestamps = false;
    bool prompt = false;
    bool hotwords = false;
    bool delay = false;
    bool max_new_tokens = false;
    bool beams = false;
  };

  explicit Transcriber(Abilities abilities) : abilities_(abilities) {}
  virtual ~Transcriber() = default;

  // Reads `source` to its end, and calls the handlers on this thread. Refuses options that it cannot honour
  // before it reads anything. Threads may call it at once, and their windows then share the engine's steps.
  virtual TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                                       const SegmentHandler& on_segment);
  // For a caller who cuts the sound itself. It refuses options likewise, and they outlive the result.
  virtual std::unique_ptr<Recognizer> recognizer(const TranscribeOptions& options) = 0;

  const Abilities& abilities() const { return abilities_; }
  // How many pieces the model works on at once.
  virtual int64_t batch() const { return 1; }
  // Whether a transcription may pause in on_progress while another goes on. If not, they must take turns.
  virtual bool can_interleave() const { return true; }
  // Fails if the device has stopped working.
  virtual void check_device() = 0;

 protected:
  // Refuses, by their flags, the options that it lacks the ability for.
  void check_abilities(const TranscribeOptions& options, std::string_view model) const;

 private:
  Abilities abilities_;
  std::atomic<int64_t> recordings_ = 0;  // under way, which share the batch
};

// One whose tokens come from an engine, which outlives it.
class EngineTranscriber : public Transcriber {
 public:
  EngineTranscriber(Engine& engine, Abilities abilities) : Transcriber(abilities), engine_(engine) {}

  int64_t batch() const override { return engine_.options().batch; }
  void check_device() override {
    engine_.run([](DecoderSession& session) { session.backend().finish(); });
  }

 protected:
  Engine& engine() const { return engine_; }
  const Json& task() const { return engine_.model().artifact().task(); }

 private:
  Engine& engine_;
};

// A rough allowance for an encoder's activations.
inline constexpr int64_t kEncoderBytes = int64_t{256} << 20;

DecoderTraits windowed_traits(const Artifact& artifact);
// The beams that its checkpoint asks for, each of which takes a place in the batch.
int windowed_beams(const Artifact& artifact);
DecoderTraits streaming_traits(const Artifact& artifact);
// The context in which a language model takes whole pieces of a recording: its engine's longest_context.
int64_t prompted_context(const DecoderModel& model);
int64_t transducer_memory(const Artifact& artifact);

std::unique_ptr<Transcriber> make_windowed_transcriber(Engine& engine);
std::unique_ptr<Transcriber> make_prompted_transcriber(Engine& engine);
std::unique_ptr<Transcriber> make_streaming_transcriber(Engine& engine);
// A transducer has no decoder for the engine to run. The artifact outlives it.
std::unique_ptr<Transcriber> make_transducer_transcriber(const Artifact& artifact,
                                                         std::unique_ptr<Backend> backend, int64_t batch);

}  // namespace ingot
