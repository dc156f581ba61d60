// What transcribing and listening share.
#pragma once

#include <deque>

#include "api/model.h"
#include "model/speech.h"

namespace ingot::api {

// One recording's way through a speech model. A realtime one is busy while this lives.
class Transcription {
 public:
  Transcription(const ingot_model* model, const ingot_transcribe_options* options, bool live);
  ~Transcription();
  Transcription(const Transcription&) = delete;
  Transcription& operator=(const Transcription&) = delete;

  bool is_cancelled() const { return api::is_cancelled(given_.cancellation); }
  const std::optional<SubtitleWriter::Style>& subtitles() const { return subtitles_; }
  TranscriptSummary run(audio::Source& source, const SegmentHandler& on_segment) const;
  TranscriptSummary run(const Path& path, const SegmentHandler& on_segment) const;
  // Gives it to the caller's callback.
  void show(const ingot_segment& segment) const;

 private:
  std::shared_ptr<LoadedModel> model_;
  ingot_transcribe_options given_;
  std::optional<SubtitleWriter::Style> subtitles_;
  TranscribeOptions options_;
};

class Transcript : public ingot_transcript {
 public:
  explicit Transcript(const Transcription& transcription) : writer_(transcription.subtitles()) {}

  const ingot_segment& add(Segment segment);
  void complete(TranscriptSummary summary);

 private:
  struct Entry {
    Segment segment;
    std::vector<ingot_word> words;
    std::vector<const ingot_word*> word_list;
    ingot_segment shown;
  };

  std::deque<Entry> entries_;  // which never move
  std::vector<const ingot_segment*> segments_;
  std::string text_;
  std::string language_;
  std::optional<SubtitleWriter> writer_;
  std::string subtitles_;
};

}  // namespace ingot::api
