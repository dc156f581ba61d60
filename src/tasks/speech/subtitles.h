// A transcript in the forms that it is saved in.
#pragma once

#include "tasks/speech/transcriber.h"

namespace ingot {

// Writes cues one at a time, so that a long transcript appears as it is made.
class SubtitleWriter {
 public:
  enum class Format : uint8_t { kSrt, kVtt };

  // With `join_words`, pieces are gathered into cues of a readable length. Otherwise each is a cue.
  SubtitleWriter(Format format, bool join_words) : format_(format), join_words_(join_words) {}

  // Each returns the next part of the file, which may be empty.
  std::string push(const Word& piece);
  std::string finish();

 private:
  bool starts_cue(const Word& piece) const;

  Format format_;
  bool join_words_;
  bool started_ = false;
  int64_t cues_ = 0;
  Word pending_;
};

// On one line, with single spaces and none at the ends.
std::string tidy_text(std::string_view text);

// The members `text`, `tokens` and `segments`.
Json transcript_json(std::span<const Segment> segments, bool with_words);

}  // namespace ingot
