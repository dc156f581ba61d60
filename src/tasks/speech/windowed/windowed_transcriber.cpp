// Seeks through sound of any length, holding one window of it at a time.
#include <cmath>

#include "audio/loudness.h"
#include "base/notice.h"
#include "base/strings.h"
#include "tasks/speech/windowed/stretches.h"
#include "tasks/speech/windowed/window.h"
#include "tasks/speech/windowed/words.h"

namespace ingot {
namespace windowed {
namespace {

// Less than this holds no word, and the model would invent one.
constexpr int64_t kShortestSpeech = audio::kSampleRate / 10;
// Text that needed a higher temperature would mislead the next window.
constexpr float kMostTrustedTemperature = 0.5;
// Enough to drop the text of a steady sound.
constexpr float kDoubtOfSpeech = 0.3F;

// Twice what the fastest speech needs in a script of several tokens a word.
constexpr int64_t kMostTokensASecond = 30;

// The options, with the checkpoint's language and task where they name none.
TranscribeOptions with_defaults(TranscribeOptions options, const Defaults& defaults) {
  if (!defaults.yields || (options.language.empty() && !options.translate)) {
    if (options.language.empty()) options.language = defaults.language;
    options.translate = options.translate || defaults.translate;
  }
  if (options.language == "auto") options.language.clear();
  return options;
}

// Whether every tenth of a second is within 3 dB of every other, as in hiss or hum and never in speech. The
// model often hears a stock phrase in such sound, and is sure of its wording.
bool is_steady(std::span<const float> samples) {
  double least = INFINITY;
  double most = 0;
  for (; std::ssize(samples) >= kShortestSpeech; samples = samples.subspan(kShortestSpeech)) {
    // Differences leave out the rumble, which swells and fades on its own.
    double energy = 0;
    for (int64_t at = 1; at < kShortestSpeech; ++at) {
      const double step = samples[at] - samples[at - 1];
      energy += step * step;
    }
    least = std::min(least, energy);
    most = std::max(most, energy);
  }
  return most < 2 * least;
}

// One source's way through the network.
class Transcription {
 public:
  Transcription(Network& network, const Settings& settings, const TranscribeOptions& options,
                const SegmentHandler& on_segment)
      : network_(network),
        settings_(settings),
        options_(options),
        on_segment_(on_segment),
        language_(settings.languages.empty() ? "en" : options.language) {
    if (const std::string_view prompt = trim(options.prompt); !prompt.empty()) {
      earlier_ = network.tokenizer()->encode(str(" {}", prompt), {.match_special = false});
    }
  }

  TranscriptSummary run(audio::Source& source) {
    const auto window = static_cast<size_t>(settings_.window_samples());
    for (;;) {
      // One sample more tells whether this window is the last.
      const bool has_more = audio::fill_to(source, samples_, window + 1);
      if (samples_.empty()) return {language_, audio::seconds_of(start_), options_.translate};
      size_t size = std::min(samples_.size(), window);
      if (has_more && !options_.timestamps) size = audio::quietest_cut(samples_, window - window / 5, window);
      const int64_t done = transcribe_window(std::span(samples_).first(size));
      samples_.erase(samples_.begin(), samples_.begin() + done);
      start_ += done;
      if (options_.on_progress) options_.on_progress(audio::seconds_of(start_));
    }
  }

 private:
  // Returns how many of the samples it has dealt with.
  int64_t transcribe_window(std::span<const float> samples) {
    size_ = std::ssize(samples);
    if (size_ < kShortestSpeech || !audio::is_audible(samples)) return size_;
    std::optional<EncodedWindow> window(std::in_place, network_, features_of(samples), options_);
    if (language_.empty()) language_ = detect_language(*window, settings_);
    const WindowText text =
        decode_window(*window, settings_, {earlier_, task_tokens(options_.timestamps)}, options_);
    if (text.is_silence || (text.no_speech_probability > kDoubtOfSpeech && is_steady(samples))) return size_;

    const int64_t length = ceil_div(size_, settings_.position_samples());
    Division division = options_.timestamps ? divide(text.tokens, settings_.tokens, length)
                                            : Division{{{0, length, text.tokens}}, length};
    if (!text.is_complete && division.covered == length && !options_.max_new_tokens) {
      if (settings_.token_limit < settings_.context_limit / 2) {
        notice("The text from {:.0f} s to {:.0f} s was cut at {} tokens, as the checkpoint asks", time_of(0),
               time_of(length), text.tokens.size());
      } else if (options_.timestamps && settings_.tokens.is_timestamp(text.tokens.back()) &&
                 division.stretches.back().end > 0) {
        division.covered = division.stretches.back().end;
      } else if (size_ * kMostTokensASecond >
                 std::max(std::ssize(text.tokens), 2 * kMostTokensASecond) * audio::kSampleRate) {
        // Nothing tells how far the text came, so it starts again with less sound.
        const size_t size = samples.size();
        window.reset();
        return transcribe_window(samples.first(audio::quietest_cut(samples, size / 3, size / 2)));
      }
    }
    std::vector<Segment> segments = segments_of(division);
    if (options_.word_timestamps && !segments.empty()) add_words(*window, segments, division.covered);
    window.reset();
    for (const Segment& segment : segments) {
      earlier_.insert(earlier_.end(), segment.tokens.begin(), segment.tokens.end());
      on_segment_(segment);
    }
    const bool is_trusted = settings_.conditions_on_earlier && text.temperature <= kMostTrustedTemperature;
    const int64_t kept = is_trusted ? settings_.context_limit : 0;
    earlier_.erase(earlier_.begin(), earlier_.end() - std::min(kept, std::ssize(earlier_)));
    return std::min(division.covered * settings_.position_samples(), size_);
  }

  // As in transformers, a short window is filled with silence before its features are computed.
  std::vector<float> features_of(std::span<const float> samples) const {
    std::vector<float> padded;
    if (std::ssize(samples) < settings_.window_samples()) {
      padded.resize(settings_.window_samples());
      std::ranges::copy(samples, padded.begin());
      samples = padded;
    }
    std::vector<float> features = audio::log_mel(settings_.mel, samples);
    if (options_.on_tensor)
      options_.on_tensor("features", {std::ssize(features) / settings_.mel.bins, settings_.mel.bins},
                         features);
    return features;
  }

  std::vector<Token> task_tokens(bool timestamps) const {
    const SpecialTokens& ids = settings_.tokens;
    std::vector<Token> tokens{ids.start};
    if (!settings_.languages.empty()) {
      tokens.push_back(settings_.languages.at(language_));
      tokens.push_back(options_.translate ? ids.translate : ids.transcribe);
    }
    if (!timestamps) tokens.push_back(ids.no_timestamps);
    return tokens;
  }

  double time_of(int64_t position) const {
    return audio::seconds_of(start_ + std::min(position * settings_.position_samples(), size_));
  }

  std::vector<Segment> segments_of(const Division& division) const {
    std::vector<Segment> segments;
    for (const Stretch& stretch : division.stretches) {
      // What starts after the sound has ended was heard in the padding.
      if (stretch.start >= division.covered || text_tokens(stretch.tokens, settings_.tokens).empty())
        continue;
      segments.push_back({.start = time_of(stretch.start),
                          .end = time_of(stretch.end),
                          .text = spell(stretch.tokens, settings_.tokens, network_.tokenizer()),
                          .tokens = {stretch.tokens.begin(), stretch.tokens.end()}});
    }
    return segments;
  }

  // When each of the segments' text tokens starts, and when the last one ends.
  std::vector<double> token_times(EncodedWindow& window, std::span<const Segment> segments,
                                  int64_t positions) {
    std::vector<Token> tokens = task_tokens(false);
    // A row looks at the sound of the token that it predicts.
    const int64_t first_row = std::ssize(tokens) - 1;
    for (const Segment& segment : segments) {
      std::ranges::copy(text_tokens(segment.tokens, settings_.tokens), std::back_inserter(tokens));
    }
    const int64_t rows = std::ssize(tokens) - first_row;
    if (std::ssize(tokens) < settings_.context_limit) tokens.push_back(settings_.tokens.end);
    std::vector<double> times;
    for (const int64_t position : align_rows(window.align(tokens), first_row, rows, positions))
      times.push_back(time_of(position));
    return times;
  }

  void add_words(EncodedWindow& window, std::span<Segment> segments, int64_t positions) {
    const std::vector<double> all_times = token_times(window, segments, positions);
    std::span<const double> times = all_times;
    for (Segment& segment : segments) {
      const std::vector<Token> tokens = text_tokens(segment.tokens, settings_.tokens);
      segment.words =
          group_words(tokens, times, *network_.tokenizer(), options_.translate ? "en" : language_);
      times = times.subspan(tokens.size());
      if (segment.words.empty()) continue;
      // The alignment gives every pause to some word, and the segment's own times can take it away again.
      Word& first = segment.words.front();
      Word& last = segment.words.back();
      if (segment.start > first.start && segment.start < first.end) first.start = segment.start;
      if (segment.end > last.start && segment.end < last.end) last.end = segment.end;
      segment.start = first.start;
      segment.end = last.end;
    }
  }

  Network& network_;
  const Settings& settings_;
  const TranscribeOptions& options_;
  const SegmentHandler& on_segment_;
  std::string language_;
  std::vector<Token> earlier_;
  std::vector<float> samples_;  // from the window's start on
  int64_t start_ = 0;           // the window's place in the source, and its size, in samples
  int64_t size_ = 0;
};

class WindowedTranscriber : public EngineTranscriber {
 public:
  explicit WindowedTranscriber(Engine& running)
      : EngineTranscriber(running),
        settings_(Settings::read(running.model().artifact())),
        network_(running, settings_) {}

  int64_t batch() const override { return engine().options().batch; }

  TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& given,
                               const SegmentHandler& on_segment) override {
    const TranscribeOptions options = with_defaults(given, settings_.defaults);
    check(options);
    return Transcription(network_, settings_, options, on_segment).run(source);
  }

 private:
  void check(const TranscribeOptions& options) const {
    const std::string& name = settings_.name;
    if (options.live || options.delay_ms) {
      refuse(
          "{} takes whole windows of sound, and cannot stream. Leave out --stream, --mic and --delay, or use "
          "a realtime model",
          name);
    }
    if (network_.tokenizer() == nullptr && (options.word_timestamps || !options.prompt.empty())) {
      refuse("{} has no tokenizer, which a prompt and word times need. Export it with --tokenizer", name);
    }
    if (settings_.languages.empty()) {
      if (options.translate || (!options.language.empty() && options.language != "en")) {
        refuse("{} knows only English. Use a multilingual model, or leave out --language and --translate",
               name);
      }
    } else if (!options.language.empty() && !settings_.languages.contains(options.language)) {
      std::vector<std::string> codes;
      codes.reserve(settings_.languages.size());
      for (const auto& [code, token] : settings_.languages) codes.push_back(code);
      refuse("{} has no language '{}'. Choose one of {}", name, options.language, join(codes, " "));
    }
    if (options.translate && !settings_.translates && !settings_.defaults.translate) {
      refuse("{} was not trained to translate, and would answer in the spoken language. Use large-v3", name);
    }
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
