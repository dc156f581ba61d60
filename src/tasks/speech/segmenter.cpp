#include "tasks/speech/segmenter.h"

#include <utility>

namespace ingot {
namespace {

constexpr double kPauseSeconds = 1.5;
constexpr double kLongSeconds = 8;  // about two lines of subtitles

bool ends_sentence(std::string_view text) {
  return !text.empty() && std::string_view(".?!").find(text.back()) != std::string_view::npos;
}

}  // namespace

Segmenter::Segmenter(const Tokenizer* tokenizer, const SegmentHandler& on_segment, bool with_words)
    : tokenizer_(tokenizer), on_segment_(on_segment), with_words_(with_words) {
  if (tokenizer != nullptr) detokenizer_.emplace(*tokenizer);
}

void Segmenter::push(Token token, double start, double end) {
  if (tokenizer_ != nullptr && (token >= tokenizer_->size() || tokenizer_->is_special(token))) return;
  const std::string text = detokenizer_ ? detokenizer_->push(token) : "";
  const double length = start - segment_.start;
  // Some scripts have no spaces to wait for.
  const bool at_boundary = text.starts_with(' ') && (ends_sentence(segment_.text) || length > kLongSeconds);
  if (at_boundary || start - segment_.end > kPauseSeconds || length > 2 * kLongSeconds) flush();
  if (segment_.tokens.empty()) segment_.start = start;
  segment_.end = end;
  segment_.text += text;
  segment_.tokens.push_back(token);
  if (!with_words_ || text.empty()) return;
  segment_.pieces.push_back({start, end, text});
  if (segment_.words.empty() || text.starts_with(' ')) segment_.words.push_back({.start = start});
  segment_.words.back().end = end;
  segment_.words.back().text += text;
}

void Segmenter::flush() {
  if (!segment_.tokens.empty()) on_segment_(std::exchange(segment_, {}));
}

}  // namespace ingot
