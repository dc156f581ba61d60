// Transcribes with a model that takes fixed windows of sound.
#include "base/strings.h"
#include "tasks/speech/timing.h"
#include "tasks/speech/windowed/seeker.h"

namespace ingot {
namespace windowed {
namespace {

// A draft that has this many tokens for each second of sound, and some to spare, is in a loop.
constexpr double kMostDraftTokensASecond = 15;
constexpr int64_t kSpareDraftTokens = 10;

// The options, with the checkpoint's language, task and beams where they name none.
TranscribeOptions with_defaults(TranscribeOptions options, const Settings& settings) {
  const Defaults& defaults = settings.defaults;
  if (options.beam_size == 0) options.beam_size = settings.beams.width;
  if (!defaults.yields || (options.language.empty() && !options.translate)) {
    if (options.language.empty()) options.language = defaults.language;
    options.translate = options.translate || defaults.translate;
  }
  options.language = options.language_code();
  return options;
}

class WindowRecognizer : public Recognizer {
 public:
  WindowRecognizer(Network& network, const Settings& settings, const TranscribeOptions& given)
      : options_(with_defaults(given, settings)),
        shared_{network, settings, is_abandoned,
                SpokenLanguage(settings.languages.empty() ? "en" : options_.language)},
        conditions_(settings.conditions_on_earlier.value_or(!options_.finds_speech()) && !options_.live) {
    check();
    shared_.hotwords = tokens_of(options_.hotwords);
    earlier_ = tokens_of(options_.prompt);
    if (const int64_t most = settings.context_limit / 2 - 1; std::ssize(shared_.hotwords) > most)
      refuse("the hotwords take {} tokens, and {} has room for {}. Give fewer", shared_.hotwords.size(),
             settings.name, most);
    // An utterance's words get their times from the alignment.
    if (options_.live) options_.timestamps = false;
  }

  int64_t longest_piece() const override { return shared_.settings.window_samples(); }
  bool overlaps() const override { return shared_.language.is_settled() && !conditions_; }
  bool makes_drafts() const override { return shared_.network.tokenizer() != nullptr; }
  TranscriptSummary summary() const override {
    return {.language = shared_.language.code(), .translated = options_.translate};
  }

  std::vector<Segment> recognize(const Piece& piece, Pass pass) override {
    std::vector<Segment> segments = hear(piece, pass, conditions_);
    if (!options_.timestamps || !options_.fallback || options_.max_new_tokens) return segments;
    // The model sometimes jumps over sentences, which it writes when they come earlier in its window.
    std::vector<Segment> whole;
    for (size_t index = 0; index < segments.size(); ++index) {
      std::vector<Segment> again;
      const std::optional<SampleRange> sparse = sparse_stretch(segments, index, piece);
      if (sparse && segments.size() > 1 && shared_.network.tokenizer() != nullptr)
        again = hear(piece.part(*sparse), pass, false);
      size_t size = 0;
      for (Segment& segment : again) {
        size += segment.window->mean_log_probability >= shared_.settings.thresholds.least_log_probability
                    ? segment.text.size()
                    : 0;
        delay(segment, audio::seconds_of(sparse->start));
      }
      // A few more letters are only another spelling.
      if (4 * size <= 5 * segments[index].text.size()) again = {segments[index]};
      whole.insert(whole.end(), again.begin(), again.end());
    }
    return whole;
  }

  // With nothing to tell where the pauses are, the model's own times say where each window starts.
  TranscriptSummary seek_through(audio::Source& source, const SegmentHandler& on_segment) {
    const int64_t samples = Seeker(shared_, options_, earlier_, conditions_, on_segment).run(source);
    TranscriptSummary whole = summary();
    whole.audio_seconds = audio::seconds_of(samples);
    return whole;
  }

 private:
  std::vector<Segment> hear(const Piece& piece, Pass pass, bool conditions) {
    const TranscribeOptions options = pass == Pass::kDraft ? draft_options(piece) : options_;
    std::vector<Segment> segments;
    Seeker(shared_, options, earlier_, conditions, [&](const Segment& segment) {
      segments.push_back(segment);
    }).run(piece, pass);
    return segments;
  }

  TranscribeOptions draft_options(const Piece& piece) const {
    TranscribeOptions options = options_;
    options.beam_size = 1;
    options.temperature = 0;
    options.fallback = false;
    options.max_new_tokens = std::min(
        options_.max_new_tokens.value_or(shared_.settings.token_limit),
        kSpareDraftTokens + static_cast<int64_t>(kMostDraftTokensASecond * audio::seconds_of(piece.size())));
    return options;
  }

  std::vector<Token> tokens_of(std::string_view text) const {
    if (trim(text).empty()) return {};
    return shared_.network.tokenizer()->encode(str(" {}", trim(text)), {.match_special = false});
  }

  void check() const {
    const Settings& settings = shared_.settings;
    const std::string& name = settings.name;
    if (shared_.network.tokenizer() == nullptr &&
        (options_.word_timestamps || !options_.prompt.empty() || !options_.hotwords.empty())) {
      refuse("{} has no tokenizer, which a prompt, hotwords and word times need. Export it with --tokenizer",
             name);
    }
    if (settings.languages.empty()) {
      if (options_.translate || (!options_.language.empty() && options_.language != "en")) {
        refuse("{} knows only English. Use a multilingual model, or leave out --language and --translate",
               name);
      }
    } else if (!options_.language.empty() && !settings.languages.contains(options_.language)) {
      std::vector<std::string> codes;
      codes.reserve(settings.languages.size());
      for (const auto& [code, token] : settings.languages) codes.push_back(code);
      refuse("{} has no language '{}'. Choose one of {}", name, options_.language, join(codes, " "));
    }
    if (options_.translate && !settings.translates && !settings.defaults.translate) {
      refuse("{} was not trained to translate, and would answer in the spoken language. Use large-v3", name);
    }
  }

  TranscribeOptions options_;
  Shared shared_;
  bool conditions_;
  std::vector<Token> earlier_;  // which changes only with `conditions_`, when pieces do not overlap
};

class WindowedTranscriber : public EngineTranscriber {
 public:
  explicit WindowedTranscriber(Engine& running)
      : EngineTranscriber(running, {.language = true,
                                    .translate = true,
                                    .word_timestamps = true,
                                    .prompt = true,
                                    .hotwords = true,
                                    .max_new_tokens = true,
                                    .beams = true}),
        settings_(Settings::read(running.model().artifact())),
        network_(running, settings_) {}

  std::unique_ptr<Recognizer> recognizer(const TranscribeOptions& options) override { return open(options); }

  TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                               const SegmentHandler& on_segment) override {
    if (options.live || options.finds_speech()) return Transcriber::transcribe(source, options, on_segment);
    return open(options)->seek_through(source, on_segment);
  }

 private:
  std::unique_ptr<WindowRecognizer> open(const TranscribeOptions& options) {
    check_abilities(options, settings_.name);
    if (const int beams = with_defaults(options, settings_).beam_size; beams < 1 || beams > batch()) {
      refuse(
          "the beam size must be from 1 to the batch, which is {}, but is {}. Lower --beam-size, or raise "
          "--batch",
          batch(), beams);
    }
    return std::make_unique<WindowRecognizer>(network_, settings_, options);
  }

  Settings settings_;
  Network network_;
};

}  // namespace
}  // namespace windowed

std::unique_ptr<Transcriber> make_windowed_transcriber(Engine& engine) {
  return std::make_unique<windowed::WindowedTranscriber>(engine);
}

}  // namespace ingot
