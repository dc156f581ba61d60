#include "tasks/speech/segmenter.h"

#include <utility>

#include "tasks/speech/scripts.h"

namespace ingot {
namespace {

constexpr double kPauseSeconds = 1.5;
constexpr double kLongSeconds = 8;  // about two lines of subtitles

}  // namespace

Segmenter::Segmenter(const Tokenizer* tokenizer, SegmentHandler on_segment, bool with_words)
    : tokenizer_(tokenizer), on_segment_(std::move(on_segment)), with_words_(with_words) {
  if (tokenizer != nullptr) detokenizer_.emplace(*tokenizer);
}

void Segmenter::push(Token token, double start, double end, std::optional<float> log_probability) {
  if (tokenizer_ != nullptr && (token >= tokenizer_->size() || tokenizer_->is_special(token))) return;
  const std::string text = detokenizer_ ? detokenizer_->push(token) : "";
  const double length = start - segment_.start;
  // Some scripts have no spaces to wait for.
  const bool at_boundary = text.starts_with(' ') && (ends_sentence(segment_.text) || length > kLongSeconds);
  at_boundary || length > 2 * kLongSeconds ? flush() : pass(start);
  if (segment_.tokens.empty()) segment_.start = start;
  segment_.end = end;
  segment_.text += text;
  segment_.tokens.push_back(token);
  if (log_probability) log_probabilities_.push_back(*log_probability);
  if (!with_words_ || text.empty()) return;

  const auto confidence_from = [&](size_t first) {
    return log_probability ? confidence_of(std::span(log_probabilities_).subspan(first)) : std::nullopt;
  };
  const size_t first = std::exchange(spelt_, segment_.tokens.size());
  segment_.pieces.push_back({start, end, text, confidence_from(first), first});
  if (segment_.words.empty() || text.starts_with(' '))
    segment_.words.push_back({.start = start, .first_token = first});
  Word& word = segment_.words.back();
  word.text += text;
  // A mark may be written long after its word, and says nothing of how well that was heard.
  if (word.first_token < first && !is_spoken(text)) return;
  word.end = end;
  word.confidence = confidence_from(word.first_token);
}

void Segmenter::pass(double time) {
  if (time - segment_.end > kPauseSeconds) flush();
}

void Segmenter::flush() {
  segment_.confidence = confidence_of(std::exchange(log_probabilities_, {}));
  spelt_ = 0;
  if (!segment_.tokens.empty()) on_segment_(std::exchange(segment_, {}));
}

}  // namespace ingot
