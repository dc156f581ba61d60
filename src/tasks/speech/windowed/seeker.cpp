#include "tasks/speech/windowed/seeker.h"

#include <cmath>
#include <ranges>

#include "audio/loudness.h"
#include "base/notice.h"
#include "tasks/speech/timing.h"
#include "tasks/speech/windowed/words.h"

namespace ingot::windowed {
namespace {

// Less than this holds no word, and the model would invent one.
constexpr int64_t kShortestSpeech = audio::kSampleRate / 10;
// Text that needed a higher temperature would mislead the next window.
constexpr float kMostTrustedTemperature = 0.5;
// Enough to drop the text of a steady sound.
constexpr float kDoubtOfSpeech = 0.3F;

// Twice what the fastest speech needs in a script of several tokens a word.
constexpr int64_t kMostTokensASecond = 30;
// A word or two may pass for any language.
constexpr int64_t kSpeechThatTellsLanguage = audio::samples_in(3);
// Less than this after a window's text is the end of its last word.
constexpr int64_t kLeastFurtherSpeech = audio::samples_in(0.3);
// Less than this may be a cough, or an error of the model's times.
constexpr int64_t kLeastOwedSpeech = audio::samples_in(1);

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

}  // namespace

std::string SpokenLanguage::code() const {
  const std::lock_guard lock(mutex_);
  return code_;
}

std::string SpokenLanguage::of(EncodedWindow& window, const Settings& settings, bool settles) {
  const std::lock_guard lock(mutex_);
  if (!is_settled_) {
    code_ = detect_language(window, settings);
    is_settled_ = settles;
  }
  return code_;
}

Seeker::Seeker(Shared& shared, const TranscribeOptions& options, std::vector<Token>& earlier, bool conditions,
               SegmentHandler on_segment)
    : shared_(shared),
      settings_(shared.settings),
      options_(options),
      earlier_(earlier),
      conditions_(conditions),
      on_segment_(std::move(on_segment)) {}

int64_t Seeker::run(audio::Source& source) {
  const auto window = static_cast<size_t>(settings_.window_samples());
  for (std::vector<float> samples;;) {
    // One sample more tells whether this window is the last.
    const bool has_more = audio::fill_to(source, samples, window + 1);
    if (samples.empty()) return start_;
    size_t size = std::min(samples.size(), window);
    if (has_more && !options_.timestamps) size = audio::quietest_cut(samples, window - window / 5, window);
    const int64_t done = transcribe_window(std::span(samples).first(size));
    samples.erase(samples.begin(), samples.begin() + done);
    start_ += done;
    if (options_.on_progress) options_.on_progress(audio::seconds_of(start_));
  }
}

void Seeker::run(const Piece& piece, Recognizer::Pass pass) {
  piece_ = &piece;
  is_draft_ = pass == Recognizer::Pass::kDraft;
  do {
    start_ += transcribe_window(piece.samples().subspan(start_));
  } while (piece.speech_within({start_, piece.size()}) >= kLeastFurtherSpeech);
}

// Returns how many of the samples it has dealt with.
int64_t Seeker::transcribe_window(std::span<const float> samples) {
  size_ = std::ssize(samples);
  // The detector has found speech that is fainter than any level could tell from silence.
  const bool is_found = piece_ != nullptr && options_.finds_speech();
  if (size_ < kShortestSpeech || (!is_found && !audio::is_audible(samples))) return size_;
  std::optional<EncodedWindow> window;
  window.emplace(shared_.network, features_of(samples), options_,
                 EncodedWindow::Needs{options_.beam_size, needs_alignment(), shared_.is_abandoned});
  const bool tells_language =
      piece_ == nullptr ||
      (!is_draft_ && piece_->speech_within({0, piece_->size()}) >= kSpeechThatTellsLanguage);
  language_ = shared_.language.of(*window, settings_, tells_language);

  const WindowText text =
      decode_window(*window, settings_,
                    {shared_.hotwords, earlier_, task_tokens(options_.timestamps), earliest_end()}, options_);
  if (text.is_silence || (text.report.no_speech_probability > kDoubtOfSpeech && is_steady(samples)))
    return size_;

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
               std::max<int64_t>(std::ssize(text.tokens), 2 * kMostTokensASecond) * audio::kSampleRate) {
      // Nothing tells how far the text came, so it starts again with less sound.
      const size_t size = samples.size();
      window.reset();
      return transcribe_window(samples.first(audio::quietest_cut(samples, size / 3, size / 2)));
    }
  }

  if (is_found && division.covered < length) retreat_to_pause(division);
  const std::vector<Segment> segments = segments_of(*window, text, division);
  window.reset();
  std::ranges::for_each(segments, std::ref(on_segment_));

  if (conditions_) {
    for (const Segment& segment : segments)
      earlier_.insert(earlier_.end(), segment.tokens.begin(), segment.tokens.end());
    const bool is_trusted = !text.has_failed && text.report.temperature <= kMostTrustedTemperature;
    const int64_t kept = is_trusted ? settings_.context_limit : 0;
    earlier_.erase(earlier_.begin(), earlier_.end() - std::min<int64_t>(kept, std::ssize(earlier_)));
  }
  return covered_samples(text, division);
}

// Where sound was left out of the window, only words can tell on which side of it some text belongs.
bool Seeker::needs_alignment() const {
  return shared_.network.tokenizer() != nullptr &&
         (options_.wants_words() || options_.live ||
          (piece_ != nullptr && options_.timestamps && piece_->has_joint_within({start_, start_ + size_})));
}

// The model leaves a sentence near the window's end to the next window, since it may be cut off. A piece's is
// whole, and would cost a further window, in which it is heard without its context.
int64_t Seeker::earliest_end() const {
  if (piece_ == nullptr || !options_.finds_speech() || start_ + size_ < piece_->size()) return 0;
  int64_t wanted = kLeastOwedSpeech;
  for (const auto& [start, end] : std::views::reverse(piece_->speech())) {
    if (end - start >= wanted)
      return std::max<int64_t>(end - wanted - start_, 0) / settings_.position_samples();
    wanted -= end - start;
  }
  return 0;
}

// A time within a sentence does not tell how much of that the text holds, and near the window's end the model
// often gives one too early. So the next window takes the text after the last time that is at a pause.
void Seeker::retreat_to_pause(Division& division) const {
  for (size_t count = division.stretches.size(); count > 0; --count) {
    const int64_t end = division.stretches[count - 1].end;
    if (end * settings_.position_samples() < size_ / 2) return;
    if (!ends_at_pause(start_ + end * settings_.position_samples(), *piece_)) continue;
    division.stretches.resize(count);
    division.covered = end;
    return;
  }
}

// The model sometimes ends its text at a pause, with sentences still to come.
int64_t Seeker::covered_samples(const WindowText& text, const Division& division) const {
  const int64_t covered = std::min(division.covered * settings_.position_samples(), size_);
  // The model's times are too rough to cut at: the next window would lose its first word.
  if (piece_ != nullptr && options_.finds_speech() && covered < size_) {
    const int64_t pause = nearest_pause(start_ + covered, *piece_) - start_;
    return pause >= kShortestSpeech ? std::min(pause, size_) : covered;
  }
  if (piece_ == nullptr || covered < size_ || !text.is_complete || division.stretches.empty()) return covered;
  const int64_t next = speech_after_text(audio::samples_in(time_of(division.stretches.back().end)), *piece_,
                                         options_.finds_speech());
  return next <= start_ ? covered : std::min(next - start_, size_);
}

// As in transformers, a short window is filled with silence before its features are computed.
std::vector<float> Seeker::features_of(std::span<const float> samples) const {
  std::vector<float> features =
      audio::log_mel(settings_.mel, samples, settings_.window_samples() - std::ssize(samples));
  if (options_.on_tensor)
    options_.on_tensor("features", {std::ssize(features) / settings_.mel.bins, settings_.mel.bins}, features);
  return features;
}

std::vector<Token> Seeker::task_tokens(bool timestamps) const {
  const SpecialTokens& ids = settings_.tokens;
  std::vector<Token> tokens{ids.start};
  if (!settings_.languages.empty()) {
    tokens.push_back(settings_.languages.at(language_));
    tokens.push_back(options_.translate ? ids.translate : ids.transcribe);
  }
  if (!timestamps) tokens.push_back(ids.no_timestamps);
  return tokens;
}

double Seeker::time_of(int64_t position) const {
  return audio::seconds_of(start_ + std::min(position * settings_.position_samples(), size_));
}

std::vector<Segment> Seeker::segments_of(EncodedWindow& window, const WindowText& text,
                                         const Division& division) {
  std::vector<Segment> segments;
  std::vector<std::span<const float>> scores;
  bool wants_words = options_.wants_words() || options_.live;
  for (const Stretch& stretch : division.stretches) {
    const auto own = std::span(text.log_probabilities)
                         .subspan(stretch.tokens.data() - text.tokens.data(), stretch.tokens.size());
    std::vector<float> of_text;
    for (size_t index = 0; index < own.size(); ++index) {
      if (settings_.tokens.is_text(stretch.tokens[index])) of_text.push_back(own[index]);
    }
    // What starts after the sound has ended was heard in the padding.
    if (stretch.start >= division.covered || of_text.empty()) continue;
    scores.push_back(own);
    Segment& segment = segments.emplace_back(
        Segment{.start = time_of(stretch.start),
                .end = time_of(stretch.end),
                .text = spell(stretch.tokens, settings_.tokens, shared_.network.tokenizer()),
                .tokens = {stretch.tokens.begin(), stretch.tokens.end()},
                .confidence = confidence_of(of_text),
                .window = text.report});
    segment.window->start = time_of(0);
    wants_words =
        wants_words || (piece_ != nullptr && piece_->has_joint_within({audio::samples_in(segment.start),
                                                                       audio::samples_in(segment.end)}));
  }
  if (segments.empty() || !wants_words || !needs_alignment()) return segments;

  const std::vector<double> all_times = token_times(window, segments, division.covered);
  std::span<const double> times = all_times;
  for (size_t index = 0; index < segments.size(); ++index) {
    add_words(segments[index], scores[index], times);
    times = times.subspan(text_tokens(segments[index].tokens, settings_.tokens).size());
  }
  return segments;
}

// When each of the segments' text tokens starts, and when the last one ends.
std::vector<double> Seeker::token_times(EncodedWindow& window, std::span<const Segment> segments,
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

void Seeker::add_words(Segment& segment, std::span<const float> log_probabilities,
                       std::span<const double> times) const {
  segment.words = group_words(segment.tokens, log_probabilities, times, settings_.tokens,
                              *shared_.network.tokenizer(), options_.translate ? "en" : language_);
  if (segment.words.empty()) return;
  // The alignment gives every pause to some word, and the segment's own times can take it away again.
  Word& first = segment.words.front();
  Word& last = segment.words.back();
  if (segment.start > first.start && segment.start < first.end) first.start = segment.start;
  if (segment.end > last.start && segment.end < last.end) last.end = segment.end;
  segment.start = first.start;
  segment.end = last.end;
}

}  // namespace ingot::windowed
