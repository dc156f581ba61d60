#include "api/speech.h"

#include <utility>

#include "api/samples.h"
#include "base/strings.h"

namespace ingot::api {
namespace {

std::optional<SubtitleWriter::Style> subtitle_style(const ingot_transcribe_options& given) {
  const std::string format = or_empty(given.subtitles);
  if (format.empty()) return std::nullopt;
  if (format != "srt" && format != "vtt") refuse("subtitles is '{}'. Give srt or vtt", format);
  SubtitleWriter::Style style{format == "srt" ? SubtitleWriter::Format::kSrt : SubtitleWriter::Format::kVtt};
  const auto take = [](auto& limit, auto value, const char* name, double least, double most) {
    if (value == 0) return;
    if (!(value >= least && value <= most))
      refuse("{} is {}. Give {} to {}, or 0 for the usual {}", name, value, least, most, limit);
    limit = value;
  };
  take(style.limits.columns, given.max_line_width, "max_line_width", 8, 1000);
  take(style.limits.lines, given.max_line_count, "max_line_count", 1, 10);
  take(style.limits.seconds, given.max_cue_seconds, "max_cue_seconds", 0.5, 3600);
  return style;
}

}  // namespace

Transcription::Transcription(const ingot_model* model, const ingot_transcribe_options* options, bool live)
    : model_(model_that_can(INGOT_CAN_TRANSCRIBE, model)),
      given_(read_options(options, ingot_transcribe_options_init, "ingot_transcribe_options")),
      subtitles_(subtitle_style(given_)),
      options_{.language = or_empty(given_.language),
               .translate = given_.translate != 0,
               .word_timestamps = given_.word_timestamps != 0,
               .subtitles = subtitles_.has_value(),
               .confidence = true,
               .prompt = or_empty(given_.prompt),
               .hotwords = or_empty(given_.hotwords),
               .live = live,
               .vad = given_.no_vad == 0,
               .beam_size = given_.beam_size} {
  if (given_.delay_ms < 0 || given_.max_new_tokens < 0)
    refuse("delay_ms or max_new_tokens is negative. Give 0 for the model's own");
  if (given_.delay_ms > 0) options_.delay_ms = given_.delay_ms;
  if (given_.max_new_tokens > 0) options_.max_new_tokens = given_.max_new_tokens;
  options_.on_progress = [this](double /*seconds*/) {
    if (is_cancelled()) throw_cancelled();
  };
  // Waiting would never end for a caller whose own listener holds the model.
  if (!model_->transcriber().can_interleave() && model_->is_busy.exchange(true))
    throw StatusError(INGOT_BUSY,
                      "the model is transcribing another recording. Let that end, or load the model again");
}

Transcription::~Transcription() { model_->is_busy = false; }

TranscriptSummary Transcription::run(audio::Source& source, const SegmentHandler& on_segment) const {
  if (is_cancelled()) throw_cancelled();
  TranscriptSummary summary = model_->transcriber().transcribe(source, options_, on_segment);
  if (is_cancelled()) throw_cancelled();
  return summary;
}

TranscriptSummary Transcription::run(const Path& path, const SegmentHandler& on_segment) const {
  const audio::OpenOptions open{.should_stop = [this] {
    if (is_cancelled()) throw_cancelled();
    return false;
  }};
  if (given_.separate_channels == 0) return run(*audio::open_file(path, open), on_segment);
  ChannelTranscripts channels;
  audio::for_each_channel(path, open, [&](audio::Source& source, int channel) {
    channels.add(model_->transcriber(), source, channel, options_);
  });
  return channels.finish(on_segment);
}

void Transcription::show(const ingot_segment& segment) const {
  if (is_cancelled() || (given_.on_segment != nullptr && given_.on_segment(&segment, given_.user_data) != 0))
    throw_cancelled();
}

const ingot_segment& Transcript::add(Segment segment) {
  auto& [kept, words, word_list, shown] = entries_.emplace_back(Entry{std::move(segment)});
  for (const Word& word : kept.words)
    words.push_back(
        {sizeof(ingot_word), word.start, word.end, c_text(word.text), word.confidence.value_or(0)});
  for (const ingot_word& word : words) word_list.push_back(&word);
  shown = {.size = sizeof shown,
           .start = kept.start,
           .end = kept.end,
           .text = c_text(kept.text),
           .tokens = kept.tokens.data(),
           .token_count = kept.tokens.size(),
           .words = word_list.data(),
           .word_count = words.size(),
           .confidence = kept.confidence.value_or(0),
           .channel = kept.channel.value_or(-1) + 1};
  text_ += kept.text;
  if (writer_) subtitles_ += writer_->push(kept);
  return *segments_.emplace_back(&shown);
}

void Transcript::complete(TranscriptSummary summary) {
  text_ = std::string(trim(text_));
  language_ = std::move(summary.language);
  if (writer_) subtitles_ += writer_->finish();
  static_cast<ingot_transcript&>(*this) = {.size = sizeof(ingot_transcript),
                                           .text = c_text(text_),
                                           .language = language_.c_str(),
                                           .audio_seconds = summary.audio_seconds,
                                           .segments = segments_.data(),
                                           .segment_count = segments_.size(),
                                           .skipped_seconds = summary.skipped_seconds,
                                           .subtitles = c_text(subtitles_)};
}

namespace {

std::unique_ptr<Transcript> transcribe_whole(const Transcription& transcription, auto&& source) {
  auto transcript = std::make_unique<Transcript>(transcription);
  transcript->complete(transcription.run(
      source, [&](const Segment& segment) { transcription.show(transcript->add(segment)); }));
  return transcript;
}

}  // namespace
}  // namespace ingot::api

using namespace ingot::api;

void ingot_transcribe_options_init(ingot_transcribe_options* options, size_t size) {
  init_options(options, size, {});
}

void ingot_transcript_free(ingot_transcript* transcript) { delete static_cast<Transcript*>(transcript); }

ingot_status ingot_transcribe_file(ingot_model* model, const char* path,
                                   const ingot_transcribe_options* options, ingot_transcript** transcript) {
  return produce_if_wanted(transcript, [&] {
    const Transcription transcription(model, options, /*live=*/false);
    return transcribe_whole(transcription, ingot::Path(required(path, "path")));
  });
}

ingot_status ingot_transcribe(ingot_model* model, const float* samples, size_t count, int32_t rate,
                              const ingot_transcribe_options* options, ingot_transcript** transcript) {
  return produce_if_wanted(transcript, [&] {
    const Transcription transcription(model, options, /*live=*/false);
    std::span unread = required(samples, count, "samples");
    return transcribe_whole(transcription, *open_samples([&] { return std::exchange(unread, {}); }, rate));
  });
}
