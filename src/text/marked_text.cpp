#include "text/marked_text.h"

#include <algorithm>

namespace ingot {

MarkedText::MarkedText(std::string bytes, bool trusted) : bytes_(std::move(bytes)) {
  if (trusted) trust({0, bytes_.size()});
}

bool MarkedText::trusts(Span span) const {
  const std::span<const Span> later = trusted_from(span.begin);
  return span.begin == span.end ||
         (!later.empty() && later[0].begin <= span.begin && span.end <= later[0].end);
}

void MarkedText::append(std::string_view more, bool trusted) {
  if (trusted) trust({bytes_.size(), bytes_.size() + more.size()});
  bytes_ += more;
}

void MarkedText::append(const MarkedText& source, std::string_view part) {
  if (part.empty()) return;
  const size_t begin = part.data() - source.bytes_.data(), end = begin + part.size();
  for (const Span span : source.trusted_from(begin)) {
    if (span.begin >= end) break;
    trust({bytes_.size() + std::max(span.begin, begin) - begin,
           bytes_.size() + std::min(span.end, end) - begin});
  }
  bytes_ += part;
}

MarkedText MarkedText::slice(std::string_view part) const {
  MarkedText result;
  result.append(*this, part);
  return result;
}

void MarkedText::trust(Span span) {
  if (!trusted_.empty() && trusted_.back().end == span.begin) {
    trusted_.back().end = span.end;
  } else if (span.begin < span.end) {
    trusted_.push_back(span);
  }
}

// The trusted spans that end after `at`.
std::span<const Span> MarkedText::trusted_from(size_t at) const {
  return {std::ranges::upper_bound(trusted_, at, {}, &Span::end), trusted_.end()};
}

}  // namespace ingot
