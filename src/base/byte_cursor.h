#pragma once

#include "base/error.h"
#include "base/file.h"

namespace ingot {

// Reads a binary format front to back, and refuses to run past its end.
class ByteCursor {
 public:
  ByteCursor(Bytes bytes, std::string_view origin) : rest_(bytes), origin_(origin) {}

  bool at_end() const { return rest_.empty(); }
  [[noreturn]] void refuse_damaged() const {
    refuse("{}: is cut short or damaged. Download it again", origin_);
  }

  Bytes take(uint64_t count) {
    if (count > rest_.size()) refuse_damaged();
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }
  std::string_view text(uint64_t count) { return as_text(take(count)); }
  std::string_view line() {
    const std::string_view found = text(as_text(rest_).find('\n'));
    take(1);
    return found;
  }
  // Little-endian, of at most 8 bytes.
  uint64_t number(size_t bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; ++i) value |= static_cast<uint64_t>(take(1)[0]) << (8 * i);
    return value;
  }
  // Seven bits a byte, as in protocol buffers.
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = number(1);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    refuse_damaged();
  }

 private:
  Bytes rest_;
  std::string_view origin_;
};

}  // namespace ingot
