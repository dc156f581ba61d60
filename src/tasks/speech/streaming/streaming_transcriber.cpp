// Transcribes with a model that writes one token for each slice of audio, a fixed delay behind it.
#include "audio/loudness.h"
#include "base/error.h"
#include "base/strings.h"
#include "tasks/speech/segmenter.h"
#include "tasks/speech/streaming/kept_sound.h"
#include "tasks/speech/streaming/stream_model.h"

namespace ingot {
namespace {

int64_t small_number(const Json& task, std::string_view key) {
  const int64_t value = task[key].as_int(key);
  if (value < 0 || value > 100000) refuse("the task's {} is impossible. Export the model again", key);
  return value;
}

// A source that can go back to samples that it has given, until they are released.
class Tape {
 public:
  explicit Tape(audio::Source& source) : source_(source) {}

  int64_t position() const { return position_; }
  int64_t end() const { return kept_from_ + std::ssize(kept_); }

  // Valid until the next call. A live source gives what it has.
  std::span<const float> read(size_t most, bool live) {
    if (position_ == end()) {
      const size_t before = kept_.size();
      kept_.resize(before + most);
      const std::span<float> room = std::span(kept_).subspan(before);
      kept_.resize(before + (live ? source_.read(room) : audio::read_fully(source_, room)));
    }
    const std::span<const float> rest = std::span(kept_).subspan(position_ - kept_from_);
    const std::span<const float> samples = rest.first(std::min(most, rest.size()));
    position_ += std::ssize(samples);
    return samples;
  }

  void release_before(int64_t position) {
    const int64_t count = std::clamp(position, kept_from_, position_) - kept_from_;
    kept_.erase(kept_.begin(), kept_.begin() + count);
    kept_from_ += count;
  }
  void rewind() { position_ = kept_from_; }

 private:
  audio::Source& source_;
  std::vector<float> kept_;
  int64_t kept_from_ = 0;
  int64_t position_ = 0;
};

// One transcript, from the tape's position until the sound or the model ends it.
class Stream {
 public:
  Stream(StreamModel& model, const Json& task, int64_t delay, const TranscribeOptions& options,
         const SegmentHandler& on_segment)
      : model_(model),
        options_(options),
        mel_(model.mel()),
        segmenter_(model.tokenizer(), on_segment, options.subtitles),
        position_samples_(model.frames_per_position() * model.mel().hop),
        end_token_(small_number(task, "end_token")),
        lag_(small_number(task, "silence_before") + delay),
        silence_after_(small_number(task, "silence_after") + delay) {
    std::vector<Token> prompt(1 + lag_, static_cast<Token>(small_number(task, "pad_token")));
    prompt[0] = static_cast<Token>(small_number(task, "first_token"));
    model.begin(std::move(prompt), static_cast<int32_t>(delay), options);
    add(mel_.push(std::vector<float>((lag_ - delay) * position_samples_)));
  }

  // False if the model ended it first. The tape is then at the sound that has no text yet.
  bool run(Tape& tape) {
    start_ = tape.position();
    while (!ended_) {
      // With a live source, the steps grow by themselves when the device falls behind.
      const auto samples = tape.read(StreamModel::kMostPositions * position_samples_, options_.live);
      if (samples.empty()) break;
      listen_for_sound(samples);
      samples_ += std::ssize(samples);
      add(mel_.push(samples));
      advance(0);
      tape.release_before(start_ + (position_ - lag_) * position_samples_);
      if (options_.live) segmenter_.flush();
      if (options_.on_progress) options_.on_progress(audio::seconds_of(start_ + samples_));
    }
    const bool has_read_all = !ended_;
    // The last words come out only while the delay passes in silence. Nothing follows the last position.
    listen_for_sound({});
    add(mel_.push(std::vector<float>(round_up(samples_, position_samples_) - samples_ +
                                     silence_after_ * position_samples_)));
    add(mel_.finish());
    advance(1);
    segmenter_.flush();
    if (has_read_all) return true;
    tape.release_before(start_ + std::max<int64_t>(position_ - lag_, 1) * position_samples_);
    tape.rewind();
    return false;
  }

 private:
  void add(const std::vector<float>& frames) { frames_.insert(frames_.end(), frames.begin(), frames.end()); }

  // Notes where sound begins, in fixed slices so that it does not depend on how the source was cut. Tokens
  // before that are invented. An empty span ends the source.
  void listen_for_sound(std::span<const float> samples) {
    if (first_sound_) return;
    unchecked_.insert(unchecked_.end(), samples.begin(), samples.end());
    while (!first_sound_ && std::ssize(unchecked_) >= (samples.empty() ? 1 : position_samples_)) {
      const int64_t count = std::min<int64_t>(position_samples_, std::ssize(unchecked_));
      if (audio::is_audible(std::span(unchecked_).first(count))) first_sound_ = silent_slices_;
      unchecked_.erase(unchecked_.begin(), unchecked_.begin() + count);
      ++silent_slices_;
    }
  }

  // Runs all the whole positions but the last `spare`.
  void advance(int64_t spare) {
    const int64_t size = model_.frames_per_position() * model_.mel().bins;
    while (!ended_ && std::ssize(frames_) / size > spare) {
      const int64_t count =
          std::min<int64_t>(std::ssize(frames_) / size - spare, StreamModel::kMostPositions);
      for (const ScoredToken token : model_.advance(std::span(frames_).first(count * size))) take(token);
      frames_.erase(frames_.begin(), frames_.begin() + count * size);
    }
  }

  void take(ScoredToken drawn) {
    if (ended_) return;
    const Token token = drawn.token;
    const int64_t slice = position_++ - lag_;  // the one that the token is about
    ended_ = token == end_token_;
    if (ended_ || token < 0 || !first_sound_ || slice < *first_sound_) return;
    const auto time = [&](int64_t index) {
      return audio::seconds_of(start_ + std::min(index * position_samples_, samples_));
    };
    segmenter_.pass(time(slice));
    segmenter_.push(token, time(slice), time(slice + 1),
                    options_.confidence ? std::optional(drawn.log_probability) : std::nullopt);
  }

  StreamModel& model_;
  const TranscribeOptions& options_;
  audio::MelStream mel_;
  Segmenter segmenter_;
  int64_t position_samples_;
  int64_t end_token_;
  int64_t lag_;  // in positions, as is the next
  int64_t silence_after_;

  std::vector<float> frames_;
  int64_t start_ = 0;  // in the source
  int64_t samples_ = 0;
  int64_t position_ = 0;
  bool ended_ = false;
  std::vector<float> unchecked_;
  int64_t silent_slices_ = 0;
  std::optional<int64_t> first_sound_;
};

class StreamingTranscriber : public EngineTranscriber {
 public:
  explicit StreamingTranscriber(Engine& running)
      : EngineTranscriber(running, {.delay = true}), model_(running) {}

  bool can_interleave() const override { return false; }

  std::unique_ptr<Recognizer> recognizer(const TranscribeOptions& options) override {
    check(options);
    return std::make_unique<Utterances>(*this, options);
  }

  TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                               const SegmentHandler& on_segment) override {
    check(options);
    // The detector would delay live words.
    if (options.live || !options.finds_speech()) return hear_all(source, options, on_segment);
    KeptSound kept(source);
    TranscribeOptions own = options;
    own.subtitles = true;  // only words tell on which side of a break some text belongs
    if (options.on_progress)
      own.on_progress = [&](double seconds) { options.on_progress(kept.source_seconds(seconds)); };
    hear_all(kept, own, [&](const Segment& heard) {
      for (Segment& segment : kept.place(heard, options)) {
        if (!options.wants_words()) segment.words = segment.pieces = {};
        on_segment(segment);
      }
    });
    return kept.summary();
  }

 private:
  TranscriptSummary hear_all(audio::Source& source, const TranscribeOptions& options,
                             const SegmentHandler& on_segment) {
    const int64_t delay = delay_for(options.delay_ms);
    Tape tape(source);
    for (bool is_done = false; !is_done;)
      is_done = Stream(model_, task(), delay, options, on_segment).run(tape);
    return {.audio_seconds = audio::seconds_of(tape.end())};
  }

  // The model has one stream, so callers who share it give it an utterance at a time.
  class Utterances : public Recognizer {
   public:
    Utterances(Transcriber& model, TranscribeOptions options) : model_(model), options_(std::move(options)) {
      options_.live = options_.vad = false;
      options_.on_progress = nullptr;
    }

    int64_t longest_piece() const override { return INT32_MAX; }
    bool makes_drafts() const override { return false; }

    std::vector<Segment> recognize(const Piece& piece, Pass /*pass*/) override {
      std::vector<Segment> segments;
      model_.transcribe(
          *audio::from_samples({piece.samples().begin(), piece.samples().end()}, "the utterance"), options_,
          [&](const Segment& segment) { segments.push_back(segment); });
      return segments;
    }

   private:
    Transcriber& model_;
    TranscribeOptions options_;
  };

  void check(const TranscribeOptions& options) const {
    check_abilities(options, engine().model().name());
    delay_for(options.delay_ms);
  }

  int64_t delay_for(std::optional<int> milliseconds) const {
    if (!milliseconds) return small_number(task(), "default_delay");
    const int64_t step = model_.frames_per_position() * model_.mel().hop * 1000 / audio::kSampleRate;
    std::vector<std::string> choices;
    for (const Json& choice : task()["delays"].as_array("delays")) {
      const int64_t delay = std::clamp<int64_t>(choice.as_int("delays"), 0, 1000);
      if (delay * step == *milliseconds) return delay;
      choices.push_back(std::to_string(delay * step));
    }
    refuse("the model was not trained for a delay of {} ms. Choose from {}", *milliseconds,
           join(choices, ", "));
  }

  StreamModel model_;
};

}  // namespace

std::unique_ptr<Transcriber> make_streaming_transcriber(Engine& engine) {
  return std::make_unique<StreamingTranscriber>(engine);
}

}  // namespace ingot
