#include "text/tokenizer/byte_level.h"

#include <array>
#include <cstdint>

#include "base/strings.h"
#include "text/unicode.h"

namespace ingot {
namespace {

struct Alphabet {
  std::array<char32_t, 256> characters{};
  std::array<int16_t, 256 + 68> bytes{};  // by character; -1 for none
};

// A printable Latin-1 byte is itself, and the other 68 take the characters from U+0100 on.
constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet;
  alphabet.bytes.fill(-1);
  char32_t spare = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    alphabet.characters[byte] = printable ? byte : spare++;
    alphabet.bytes[alphabet.characters[byte]] = byte;
  }
  return alphabet;
}();

}  // namespace

std::string to_byte_level(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) append_utf8(spelling, kAlphabet.characters[static_cast<unsigned char>(byte)]);
  return spelling;
}

std::optional<std::string> from_byte_level(std::string_view spelling) {
  std::string bytes;
  for (size_t at = 0; at < spelling.size(); at = unicode::next(spelling, at)) {
    const char32_t c = unicode::code_point_at(spelling, at);
    if (c >= kAlphabet.bytes.size() || kAlphabet.bytes[c] < 0) return std::nullopt;
    bytes += static_cast<char>(kAlphabet.bytes[c]);
  }
  return bytes;
}

}  // namespace ingot
