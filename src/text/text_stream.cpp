#include "text/text_stream.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

// Where the longest end of `text` that `stop` starts with begins.
size_t partial_match(std::string_view text, std::string_view stop) {
  size_t at = text.size() - std::min(text.size(), stop.size());
  while (!stop.starts_with(text.substr(at))) ++at;
  return at;
}

}  // namespace

TextStream::TextStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings)
    : detokenizer_(tokenizer), stop_strings_(std::move(stop_strings)) {
  for (const std::string& stop : stop_strings_) {
    if (stop.empty()) refuse("a stop string is empty, so nothing could be generated. Leave it out");
    if (find_invalid_utf8(stop) != std::string_view::npos)
      refuse("a stop string is not valid UTF-8. Convert it");
  }
}

std::string TextStream::push(Token token) { return release(detokenizer_.push(token), false); }

std::string TextStream::finish() { return release(detokenizer_.finish(), true); }

std::string TextStream::release(const std::string& text, bool last) {
  if (stopped_) return {};
  held_ += text;
  size_t end = held_.size();
  for (const std::string& stop : stop_strings_) end = std::min(end, held_.find(stop));
  stopped_ = end < held_.size();
  if (!stopped_ && !last) {
    for (const std::string& stop : stop_strings_) end = std::min(end, partial_match(held_, stop));
  }
  std::string certain = held_.substr(0, end);
  held_.erase(0, end);
  return certain;
}

}  // namespace ingot
