#pragma once

#include "tasks/speech/transcript.h"
#include "text/tokenizer.h"

namespace ingot {

// Gathers timed tokens into segments, which end at a sentence's end, at a pause or when they grow long.
class Segmenter {
 public:
  // Without a tokenizer every token is kept, and there is no text.
  Segmenter(const Tokenizer* tokenizer, SegmentHandler on_segment, bool with_words);

  void push(Token token, double start, double end, std::optional<float> log_probability);
  // No token will start before this time, which may end a segment.
  void pass(double time);
  // Hands on what has been gathered.
  void flush();

 private:
  const Tokenizer* tokenizer_;
  std::optional<Detokenizer> detokenizer_;
  SegmentHandler on_segment_;
  bool with_words_;
  Segment segment_;
  std::vector<float> log_probabilities_;  // of its tokens, if they have them
  size_t spelt_ = 0;                      // those whose characters are complete
};

}  // namespace ingot
