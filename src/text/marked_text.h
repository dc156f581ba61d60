#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/span.h"

namespace ingot {

// Text that remembers which of its bytes are trusted: those that a chat template wrote itself. Only they can
// spell a control token. Text is untrusted unless it is made otherwise, so that an operation which loses
// track of the marks errs on the safe side.
class MarkedText {
 public:
  MarkedText() = default;
  explicit MarkedText(std::string bytes, bool trusted = false);

  const std::string& bytes() const { return bytes_; }
  bool trusts(Span span) const;
  bool trusts_all() const { return trusts({0, bytes_.size()}); }
  // The memory that it takes.
  size_t footprint() const { return bytes_.size() + (trusted_.size() * sizeof(Span)); }

  void append(std::string_view more, bool trusted);
  // `part` is a view into the bytes of `source`, and keeps its marks.
  void append(const MarkedText& source, std::string_view part);
  MarkedText slice(std::string_view part) const;

 private:
  void trust(Span span);
  std::span<const Span> trusted_from(size_t at) const;

  std::string bytes_;
  std::vector<Span> trusted_;  // in order, and none touches the next
};

}  // namespace ingot
