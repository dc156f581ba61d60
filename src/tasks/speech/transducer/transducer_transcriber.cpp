// Greedy decoding of a token-and-duration transducer. Long audio goes in pieces, cut where it is quiet.
#include <numeric>

#include "audio/mel.h"
#include "audio/pieces.h"
#include "base/sampling.h"
#include "engine/loading.h"
#include "tasks/speech/segmenter.h"

namespace ingot {
namespace {

// The encoder attends to a whole piece, so its time grows with the square of this.
constexpr size_t kPieceSamples = size_t{45} * audio::kSampleRate;
constexpr size_t kCutSearchSamples = size_t{10} * audio::kSampleRate;
constexpr int64_t kFewestMelFrames = 2;  // for a deviation

class TransducerTranscriber : public Transcriber {
 public:
  TransducerTranscriber(const Artifact& artifact, std::unique_ptr<Backend> backend)
      : task_(artifact.task()),
        tokenizer_(stored_tokenizer(artifact)),
        backend_(std::move(backend)),
        instance_(*backend_, artifact.module(), artifact.weights(),
                  with_mapped_weights({}, artifact, *backend_)),
        encoder_(instance_, stored_function(artifact, "encode")),
        predictor_(instance_, stored_function(artifact, "predict")),
        joint_(instance_, stored_function(artifact, "joint")) {
    for (const Json& duration : task_["durations"].as_array("durations")) {
      durations_.push_back(std::clamp<int64_t>(duration.as_int("durations"), 0, INT32_MAX));
    }
    states_ = stored_function(artifact, "predict").inputs.size();
    if (durations_.empty() || subsampling_ < 1 || subsampling_ > 1024 || states_ == 0 ||
        stored_function(artifact, "predict").outputs.size() != states_ ||
        stored_function(artifact, "encode").outputs.size() != 2 ||
        stored_function(artifact, "joint").outputs.size() != 1) {
      refuse("it is not the transducer that its task describes. Export it again");
    }
  }

  TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                               const SegmentHandler& on_segment) override {
    if (!options.language.empty() || options.translate || !options.prompt.empty() || options.delay_ms ||
        options.max_new_tokens) {
      refuse(
          "this model takes none of --language, --translate, --prompt, --delay and --max-new-tokens. Leave "
          "them out");
    }
    Segmenter segmenter(tokenizer_ ? &*tokenizer_ : nullptr, on_segment, options.word_timestamps);
    const int64_t samples = audio::for_each_piece(
        source, kPieceSamples, kCutSearchSamples, [&](std::span<const float> piece, int64_t start) {
          if (mel_.frames(std::ssize(piece)) >= kFewestMelFrames && audio::is_audible(piece)) {
            decode(encode(piece, options), start, start + std::ssize(piece), options, segmenter);
          }
          if (options.live) segmenter.flush();
          if (options.on_progress) options.on_progress(audio::seconds_of(start + std::ssize(piece)));
        });
    segmenter.flush();
    return {.audio_seconds = audio::seconds_of(samples)};
  }

  void check_device() override { backend_->finish(); }

 private:
  Tensor encode(std::span<const float> piece, const TranscribeOptions& options) {
    const std::vector<float> features = audio::log_mel(mel_, piece);
    const int64_t frames = mel_.frames(std::ssize(piece)), reach = ceil_div(frames, subsampling_) - 1;
    std::vector<int32_t> offsets(2 * reach + 1);
    std::iota(offsets.begin(), offsets.end(), -reach);
    const std::vector<Tensor>& results =
        encoder_.run({.symbols = {frames, reach},
                      .arguments = {std::as_bytes(std::span(features)), std::as_bytes(std::span(offsets))}});
    if (options.on_tensor) {
      options.on_tensor("features", {frames, mel_.bins}, features);
      options.on_tensor("encoder", results[1].shape, read_floats(*backend_, results[1]));
    }
    return results[0];
  }

  // Steps the predictor. Its prediction and state stay on the device, as the next arguments.
  Region predict(Token token, Call& call) {
    call.arguments[0] = std::as_bytes(std::span(&token, 1));
    const std::vector<Tensor>& results = predictor_.run(call);
    for (size_t i = 1; i < results.size(); ++i) call.arguments[i] = results[i].region;
    return results[0].region;
  }

  int64_t likeliest(std::span<const float> logits) const {
    const std::optional<int32_t> best = likeliest_id(logits);
    if (!best) fail_on_broken_logits(*backend_);
    return *best;
  }

  void decode(const Tensor& frames, int64_t start, int64_t end, const TranscribeOptions& options,
              Segmenter& segmenter) {
    const std::vector<std::byte> zeros(frames.width() * kElementBytes);
    Call state{.arguments = std::vector<Argument>(states_, Bytes(zeros))};
    Region prediction = predict(blank_, state);
    const auto time = [&](int64_t frame) {
      return audio::seconds_of(std::min(start + frame * subsampling_ * mel_.hop, end));
    };

    for (int64_t frame = 0, stuck = 0; frame < frames.rows();) {
      const Region row = frames.region.part(frame * std::ssize(zeros), std::ssize(zeros));
      const std::vector<float> logits =
          read_floats(*backend_, joint_.run({.arguments = {row, prediction}})[0]);
      if (logits.size() <= durations_.size())
        refuse("the joint network gives no tokens. Export the model again");
      if (options.on_tensor) options.on_tensor("logits", {1, std::ssize(logits)}, logits);
      const auto token =
          static_cast<Token>(likeliest(std::span(logits).first(logits.size() - durations_.size())));
      int64_t skip = durations_[likeliest(std::span(logits).last(durations_.size()))];
      if (token != blank_) {
        segmenter.push(token, time(frame), time(frame + std::max<int64_t>(skip, 1)));
        prediction = predict(token, state);
      }
      if (skip == 0 && (token == blank_ || ++stuck >= most_tokens_a_frame_)) skip = 1;
      if (skip > 0) stuck = 0;
      frame += skip;
    }
  }

  const Json& task_;
  audio::MelSettings mel_ = audio::MelSettings::from_json(task_["mel"]);
  int64_t subsampling_ = task_["subsampling"].as_int("subsampling");
  Token blank_ = static_cast<Token>(task_["blank"].as_int("blank"));
  int64_t most_tokens_a_frame_ =
      std::min<int64_t>(task_["most_tokens_a_frame"].as_int("most_tokens_a_frame"), 1000);
  std::vector<int64_t> durations_;
  size_t states_ = 0;  // the predictor's inputs
  std::optional<Tokenizer> tokenizer_;
  std::unique_ptr<Backend> backend_;
  Instance instance_;
  Executable encoder_;
  Executable predictor_;
  Executable joint_;
};

}  // namespace

int64_t transducer_memory(const Artifact& artifact) {
  if (!artifact.module().states.empty()) refuse("it has more state than its task uses");
  int64_t bytes = kEncoderBytes;
  for (const Weight& weight : artifact.module().weights) bytes += weight.bytes();
  return bytes;
}

std::unique_ptr<Transcriber> make_transducer_transcriber(const Artifact& artifact,
                                                         std::unique_ptr<Backend> backend) {
  return std::make_unique<TransducerTranscriber>(artifact, std::move(backend));
}

}  // namespace ingot
