#include "tasks/speech/transcriber.h"

#include <deque>

#include "base/parallel.h"
#include "base/strings.h"
#include "tasks/speech/dictation.h"
#include "tasks/speech/timing.h"
#include "tasks/speech/voice/piece_cutter.h"

namespace ingot {
namespace {

constexpr int64_t kSpanSamples = VoiceDetector::kSpanFrames * VoiceDetector::kFrameSamples;
constexpr int64_t kMostSpansAtOnce = 16;
constexpr std::chrono::milliseconds kOverlapInterval{1};
constexpr std::chrono::milliseconds kProgressInterval{100};

// A recording's pieces on their way through a model: several at once, and out in order.
class PiecesUnderWay {
 public:
  // `recordings` counts those that share the model's `batch`, and this one too while it lives.
  PiecesUnderWay(Recognizer& recognizer, const TranscribeOptions& options, const SegmentHandler& on_segment,
                 int64_t batch, std::atomic<int64_t>& recordings)
      : recognizer_(recognizer),
        options_(options),
        on_segment_(on_segment),
        batch_(options.on_tensor ? 1 : batch),
        recordings_(recordings) {
    ++recordings_;
  }
  ~PiecesUnderWay() {
    recognizer_.is_abandoned = true;
    --recordings_;
  }
  PiecesUnderWay(const PiecesUnderWay&) = delete;
  PiecesUnderWay& operator=(const PiecesUnderWay&) = delete;

  void add(Piece piece) {
    while (!pieces_.empty() && (std::ssize(pieces_) >= most_at_once() || !recognizer_.overlaps()))
      await_first();
    const int64_t end = piece.source_of(piece.size(), true);
    auto work = [this, own = std::move(piece)]() mutable {
      const Piece heard = std::move(own);  // so that its sound is freed before its turn comes
      return in_source_time(recognizer_.recognize(heard, Recognizer::Pass::kFinal), heard, options_);
    };
    pieces_.push_back(
        {std::async(batch_ > 1 ? std::launch::async : std::launch::deferred, std::move(work)), end});
    hand_on_finished();
  }

  // `settled` is how far the source has been cut into pieces.
  void report(int64_t settled) {
    hand_on_finished();
    if (pieces_.empty() && settled > done_) advance_to(settled);
  }

  void finish() {
    while (!pieces_.empty()) await_first();
  }

 private:
  struct Entry {
    std::future<std::vector<Segment>> segments;
    int64_t end = 0;  // in the source
  };

  // Half as many again as the batch, so that it stays full while the first piece holds up the others.
  int64_t most_at_once() const { return ceil_div(batch_ + batch_ / 2, recordings_.load()); }

  void await_first() {
    if (recognizer_.overlaps()) {
      // The caller hears of a long wait, and can end it by throwing.
      if (pieces_.front().segments.wait_for(kProgressInterval) == std::future_status::timeout)
        advance_to(done_);
    } else {
      pieces_.front().segments.wait_for(kOverlapInterval);
    }
    hand_on_finished();
  }

  void hand_on_finished() {
    while (!pieces_.empty() &&
           pieces_.front().segments.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) {
      Entry first = std::move(pieces_.front());
      pieces_.pop_front();
      std::vector<Segment> segments = first.segments.get();
      for (Segment& segment : segments) {
        if (&segment == segments.data()) keep_apart(last_text_, segment);
        if (!options_.wants_words()) segment.words = segment.pieces = {};
        if (!segment.text.empty()) last_text_ = segment.text;
        on_segment_(segment);
      }
      advance_to(first.end);
    }
  }

  void advance_to(int64_t position) {
    done_ = position;
    if (options_.on_progress) options_.on_progress(audio::seconds_of(done_));
  }

  Recognizer& recognizer_;
  const TranscribeOptions& options_;
  const SegmentHandler& on_segment_;
  int64_t batch_;
  std::atomic<int64_t>& recordings_;
  std::string last_text_;
  int64_t done_ = 0;
  std::deque<Entry> pieces_;  // last, since their threads use the others until they end
};

// A span of the detector's for each core that the recording may count on.
int64_t spans_at_once(int64_t recordings) {
  static const int64_t cores = available_cores();
  return std::clamp<int64_t>(cores / recordings, 1, kMostSpansAtOnce);
}

TranscriptSummary transcribe_live(audio::Source& source, Recognizer& recognizer,
                                  const TranscribeOptions& options, const SegmentHandler& on_segment) {
  Dictation dictation(recognizer, options, {}, {.on_words = on_segment});
  dictation.listen(source);
  dictation.end_utterance();
  return dictation.summary();
}

}  // namespace

TranscriptSummary Transcriber::transcribe(audio::Source& source, const TranscribeOptions& options,
                                          const SegmentHandler& on_segment) {
  const std::unique_ptr<Recognizer> model = recognizer(options);
  if (options.live) return transcribe_live(source, *model, options, on_segment);

  PiecesUnderWay pieces(*model, options, on_segment, batch(), recordings_);
  PieceCutter cutter(model->longest_piece(), std::bind_front(&PiecesUnderWay::add, &pieces));
  SpeechFinder finder(options.finds_speech() ? std::optional(SpeechFinder::kUsualThreshold) : std::nullopt,
                      std::bind_front(&PieceCutter::push, &cutter));
  int64_t samples = 0;
  for (bool has_more = true; has_more;) {
    std::vector<float> span;
    try {
      has_more = audio::fill_to(source, span, kSpanSamples);
    } catch (const InputError&) {
      finder.catch_up();
      pieces.finish();  // the text before the damage is of use
      throw;
    }
    samples += std::ssize(span);
    finder.push_span(std::move(span), spans_at_once(recordings_));
    pieces.report(cutter.settled());
  }
  finder.flush();
  cutter.finish();
  pieces.finish();
  pieces.report(samples);

  TranscriptSummary summary = model->summary();
  summary.audio_seconds = audio::seconds_of(samples);
  summary.skipped_seconds = audio::seconds_of(cutter.skipped());
  summary.skipped_sound = audio::seconds_of(cutter.skipped_sound());
  return summary;
}

void Transcriber::check_abilities(const TranscribeOptions& options, std::string_view model) const {
  std::vector<std::string> flags;
  const auto check = [&](bool is_asked, bool is_able, const char* flag) {
    if (is_asked && !is_able) flags.emplace_back(flag);
  };
  check(!options.language_code().empty(), abilities_.language, "--language");
  check(options.translate, abilities_.translate, "--translate");
  check(options.word_timestamps, abilities_.word_timestamps, "--word-timestamps");
  check(!options.prompt.empty(), abilities_.prompt, "--prompt");
  check(!options.hotwords.empty(), abilities_.hotwords, "--hotwords");
  check(options.delay_ms.has_value(), abilities_.delay, "--delay");
  check(options.max_new_tokens.has_value(), abilities_.max_new_tokens, "--max-new-tokens");
  check(options.beam_size != 0 && options.beam_size != 1, abilities_.beams, "--beam-size");
  if (!flags.empty())
    refuse("{} does not take {}. Leave {} out", model, join(flags, " or "), flags.size() > 1 ? "them" : "it");
}

}  // namespace ingot
