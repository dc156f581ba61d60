// Greedy decoding of a token-and-duration transducer.
#include "audio/loudness.h"
#include "audio/mel.h"
#include "base/sampling.h"
#include "engine/loading.h"
#include "tasks/speech/segmenter.h"
#include "tasks/speech/timing.h"
#include "tasks/speech/transcriber.h"
#include "tasks/speech/transducer/hotwords.h"
#include "tasks/speech/transducer/network.h"

namespace ingot {
namespace {

// The encoder attends to a whole piece, so its time grows with the square of this.
constexpr int64_t kTransducerPiece = audio::samples_in(30);
constexpr int64_t kFewestMelFrames = 2;  // for a deviation

class TransducerTranscriber : public Transcriber {
 public:
  TransducerTranscriber(const Artifact& artifact, std::unique_ptr<Backend> backend, int64_t batch)
      : Transcriber({.word_timestamps = true, .hotwords = true}),
        task_(artifact.task()),
        tokenizer_(stored_tokenizer(artifact)),
        network_(artifact, std::move(backend), batch) {
    for (const Json& duration : task_["durations"].as_array("durations")) {
      durations_.push_back(std::clamp<int64_t>(duration.as_int("durations"), 0, INT32_MAX));
    }
    if (durations_.empty()) refuse("its task lists no durations. Export it again");
  }

  std::unique_ptr<Recognizer> recognizer(const TranscribeOptions& options) override {
    const std::string& name = task_["name"].as_string("name");
    check_abilities(options, name);
    if (!options.hotwords.empty() && !tokenizer_)
      refuse("{} has no tokenizer, which hotwords need. Export it with --tokenizer", name);
    return std::make_unique<Hearing>(*this, options);
  }

  int64_t batch() const override { return network_.batch(); }
  void check_device() override { network_.hear({}); }

 private:
  class Hearing : public Recognizer {
   public:
    Hearing(TransducerTranscriber& model, const TranscribeOptions& options)
        : model_(model), options_(options) {
      if (!options.hotwords.empty()) hotwords_.emplace(options.hotwords, *model.tokenizer_);
    }

    int64_t longest_piece() const override { return kTransducerPiece; }
    bool makes_drafts() const override { return model_.tokenizer_.has_value(); }

    // The model may pass over sentences, or even a whole piece whose voices differ much in level. It writes
    // them when they come alone.
    std::vector<Segment> recognize(const Piece& piece, Pass pass) override {
      std::vector<Segment> segments = hear(piece.samples());
      if (pass == Pass::kDraft || !options_.finds_speech()) return segments;
      std::vector<SampleRange> again = unheard_speech(segments, piece);
      if (again.size() == 1 && piece.speech_within(again[0]) == piece.speech_within({0, piece.size()})) {
        const std::optional<int64_t> middle = piece.longest_pause();
        if (!middle) return segments;
        segments.clear();
        again = {{0, *middle}, {*middle, piece.size()}};
      }
      for (const SampleRange range : again) {
        std::vector<Segment> found = recognize(piece.part(range), pass);
        for (Segment& segment : found) delay(segment, audio::seconds_of(range.start));
        if (!found.empty()) insert_in_order(segments, std::move(found));
      }
      return segments;
    }

   private:
    std::vector<Segment> hear(std::span<const float> samples) const {
      if (is_abandoned || model_.mel_.frames(std::ssize(samples)) < kFewestMelFrames ||
          (!options_.finds_speech() && !audio::is_audible(samples)))
        return {};
      return model_.decode(samples, options_, hotwords_);
    }

    TransducerTranscriber& model_;
    const TranscribeOptions& options_;
    std::optional<Hotwords> hotwords_;
  };

  std::vector<Segment> decode(std::span<const float> samples, const TranscribeOptions& options,
                              std::optional<Hotwords> hotwords) {
    std::vector<Segment> segments;
    Segmenter segmenter(
        tokenizer_ ? &*tokenizer_ : nullptr, [&](const Segment& segment) { segments.push_back(segment); },
        /*with_words=*/true);
    const auto time = [&](int64_t position) {
      const int64_t sample = position * network_.subsampling() * mel_.hop;
      return audio::seconds_of(std::min<int64_t>(sample, std::ssize(samples)));
    };
    int64_t stuck = 0;
    const auto choose = [&](int64_t position, std::span<const float> logits) {
      if (logits.size() <= durations_.size())
        refuse("the joint network gives no tokens. Export the model again");
      if (options.on_tensor) options.on_tensor("logits", {1, std::ssize(logits)}, logits);
      const std::span<const float> of_tokens = logits.first(logits.size() - durations_.size());
      const std::optional<Token> token = choose_token(of_tokens, hotwords);
      int64_t skip = durations_[likeliest(logits.last(durations_.size()))];
      if (token) {
        segmenter.push(*token, time(position), time(position + std::max<int64_t>(skip, 1)),
                       score_token(of_tokens, *token, {}));
      }
      if (skip == 0 && (!token || ++stuck >= most_tokens_a_frame_)) skip = 1;
      if (skip > 0) stuck = 0;
      return transducer::Network::Move{token, skip};
    };

    const std::vector<float> features = audio::log_mel(mel_, samples);
    transducer::Network::Hearing hearing{features, choose};
    if (options.on_tensor) {
      options.on_tensor("features", {mel_.frames(std::ssize(samples)), mel_.bins}, features);
      hearing.on_encoded = std::bind_front(options.on_tensor, "encoder");
    }
    network_.hear(std::move(hearing));
    segmenter.flush();
    return segments;
  }

  // Hotwords choose among tokens, and never whether there is one.
  std::optional<Token> choose_token(std::span<const float> logits, std::optional<Hotwords>& hotwords) const {
    Token token = likeliest(logits);
    if (hotwords && token != network_.blank()) {
      std::vector<float> favoured(logits.begin(), logits.end());
      hotwords->favour(favoured);
      token = likeliest(favoured);
      hotwords->accept(token);
    }
    return token != network_.blank() ? std::optional(token) : std::nullopt;
  }

  int32_t likeliest(std::span<const float> logits) const {
    const std::optional<int32_t> best = likeliest_id(logits);
    if (!best) fail_on_broken_logits(network_.backend());
    return *best;
  }

  const Json& task_;
  audio::MelSettings mel_ = audio::MelSettings::from_json(task_["mel"]);
  int64_t most_tokens_a_frame_ =
      std::min<int64_t>(task_["most_tokens_a_frame"].as_int("most_tokens_a_frame"), 1000);
  std::vector<int64_t> durations_;
  std::optional<Tokenizer> tokenizer_;
  transducer::Network network_;
};

}  // namespace

int64_t transducer_memory(const Artifact& artifact) {
  if (!artifact.module().states.empty()) refuse("it has more state than its task uses");
  int64_t bytes = kEncoderBytes;
  for (const Weight& weight : artifact.module().weights) bytes += weight.bytes();
  return bytes;
}

std::unique_ptr<Transcriber> make_transducer_transcriber(const Artifact& artifact,
                                                         std::unique_ptr<Backend> backend, int64_t batch) {
  return std::make_unique<TransducerTranscriber>(artifact, std::move(backend), batch);
}

}  // namespace ingot
