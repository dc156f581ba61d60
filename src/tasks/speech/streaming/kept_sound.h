#pragma once

#include "tasks/speech/transcript.h"
#include "tasks/speech/voice/piece_cutter.h"
#include "tasks/speech/voice/speech_finder.h"

namespace ingot {

// A source without its long pauses, for a model that hears it all in one stream.
class KeptSound : public audio::Source {
 public:
  explicit KeptSound(audio::Source& whole);

  size_t read(std::span<float> samples) override;
  std::string name() const override { return whole_.name(); }

  // These take times on this source's clock to the whole's. Segments come in order, and less than a minute
  // after their sound was read.
  std::vector<Segment> place(Segment segment, const TranscribeOptions& options);
  double source_seconds(double seconds) const;
  // Of the whole, once this has ended.
  TranscriptSummary summary() const;

 private:
  void forget_before(int64_t position);

  audio::Source& whole_;
  PieceCutter cutter_;
  SpeechFinder finder_;
  Piece recent_;
  int64_t start_ = 0;     // of that
  int64_t position_ = 0;  // of the next read
  int64_t heard_ = 0;     // samples of the whole
  bool has_more_ = true;
};

}  // namespace ingot
