#include "api/speech.h"

#include <utility>

#include "api/samples.h"
#include "base/strings.h"

namespace ingot::api {

class SpeechModel : public LoadedModel {
 public:
  static constexpr int32_t kAbility = INGOT_CAN_TRANSCRIBE;

  SpeechModel(std::unique_ptr<Model> opened) : LoadedModel(std::move(opened), kAbility) {}

  Transcriber& transcriber() { return model().transcriber(); }

  std::atomic<bool> is_busy = false;
};

std::shared_ptr<LoadedModel> load_speech_model(std::unique_ptr<Model> opened) {
  return std::make_shared<SpeechModel>(std::move(opened));
}

Transcription::Transcription(const ingot_model* model, const ingot_transcribe_options* options, bool live)
    : model_(model_as<SpeechModel>(model)),
      given_(read_options(options, ingot_transcribe_options_init, "ingot_transcribe_options")),
      options_{.language = or_empty(given_.language),
               .translate = given_.translate != 0,
               .word_timestamps = given_.word_timestamps != 0,
               .prompt = or_empty(given_.prompt),
               .live = live} {
  if (given_.delay_ms < 0 || given_.max_new_tokens < 0)
    refuse("delay_ms or max_new_tokens is negative. Give 0 for the model's own");
  if (given_.delay_ms > 0) options_.delay_ms = given_.delay_ms;
  if (given_.max_new_tokens > 0) options_.max_new_tokens = given_.max_new_tokens;
  options_.on_progress = [this](double /*seconds*/) {
    if (is_cancelled()) throw_cancelled();
  };
  // Waiting would never end for a caller whose own listener holds the model.
  if (model_->is_busy.exchange(true))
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

void Transcription::show(const ingot_segment& segment) const {
  if (is_cancelled() || (given_.on_segment != nullptr && given_.on_segment(&segment, given_.user_data) != 0))
    throw_cancelled();
}

const ingot_segment& Transcript::add(Segment segment) {
  auto& [kept, words, word_list, shown] = entries_.emplace_back(Entry{std::move(segment)});
  for (const Word& word : kept.words)
    words.push_back({sizeof(ingot_word), word.start, word.end, c_text(word.text)});
  for (const ingot_word& word : words) word_list.push_back(&word);
  shown = {.size = sizeof shown,
           .start = kept.start,
           .end = kept.end,
           .text = c_text(kept.text),
           .tokens = kept.tokens.data(),
           .token_count = kept.tokens.size(),
           .words = word_list.data(),
           .word_count = words.size()};
  text_ += kept.text;
  return *segments_.emplace_back(&shown);
}

void Transcript::complete(TranscriptSummary summary) {
  text_ = std::string(trim(text_));
  language_ = std::move(summary.language);
  static_cast<ingot_transcript&>(*this) = {.size = sizeof(ingot_transcript),
                                           .text = c_text(text_),
                                           .language = language_.c_str(),
                                           .audio_seconds = summary.audio_seconds,
                                           .segments = segments_.data(),
                                           .segment_count = segments_.size()};
}

namespace {

std::unique_ptr<Transcript> transcribe_whole(const Transcription& transcription, audio::Source& source) {
  auto transcript = std::make_unique<Transcript>();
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
    const auto stop_if_cancelled = [&] {
      if (transcription.is_cancelled()) throw_cancelled();
      return false;
    };
    return transcribe_whole(
        transcription, *ingot::audio::open_file(required(path, "path"), {.should_stop = stop_if_cancelled}));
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
