#pragma once

#include "tasks/speech/transcriber.h"

namespace ingot {

// Gathers timed tokens into segments, which end at a sentence's end, at a pause or when they grow long.
class Segmenter {
 public:
  // Without a tokenizer every token is kept, and there is no text.
  Segmenter(const Tokenizer* tokenizer, const SegmentHandler& on_segment, bool with_words = false);

  void push(Token token, double start, double end);
  // Hands on what has been gathered.
  void flush();

 private:
  const Tokenizer* tokenizer_;
  std::optional<Detokenizer> detokenizer_;
  const SegmentHandler& on_segment_;
  bool with_words_;
  Segment segment_;
};

}  // namespace ingot
