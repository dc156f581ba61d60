#pragma once

#include "audio/source.h"

namespace ingot {

struct SampleRange {
  int64_t start = 0;
  int64_t end = 0;
};

// Sound for a model to take at once: stretches of a source, without the long pauses between them. Positions
// count its own samples.
class Piece {
 public:
  // These samples lie at `source` in the source, and not before the last ones' end.
  void append(std::span<const float> samples, int64_t source, bool is_speech);
  void append(const Piece& more);
  Piece part(SampleRange range) const;
  // Removes so many samples, and returns them.
  Piece take_front(int64_t count);

  std::span<const float> samples() const { return samples_; }
  int64_t size() const { return std::ssize(samples_); }
  // In order, with pauses between them that are longer than those within a word.
  std::span<const SampleRange> speech() const { return speech_; }
  int64_t speech_within(SampleRange range) const;

  // Where a position lies in the source. At a joint, an end lies before what was left out, and a start after.
  int64_t source_of(int64_t position, bool is_end = false) const;
  bool has_joint_within(SampleRange range) const;

  // The middle of the longest one between its utterances, if it has several.
  std::optional<int64_t> longest_pause() const;
  // Where to end a piece of at most `longest`: at a long pause near that, or else where it is quietest.
  int64_t best_cut(int64_t longest) const;

 private:
  // From `start` up to the next one's, the samples follow each other in the source.
  struct Stretch {
    int64_t start = 0;
    int64_t source = 0;
  };

  // A part without its samples.
  Piece outline(SampleRange range) const;
  void note_stretch(Stretch stretch);
  void note_speech(SampleRange range);

  std::vector<float> samples_;
  std::vector<Stretch> stretches_;
  std::vector<SampleRange> speech_;
};

}  // namespace ingot
