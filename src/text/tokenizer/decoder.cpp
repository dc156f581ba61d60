#include "text/tokenizer/decoder.h"

#include <charconv>

#include "text/tokenizer/byte_level.h"

namespace ingot {
namespace {

std::string from_byte_fallback(std::string spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || spelling.back() != '>') return spelling;
  unsigned char byte = 0;
  const char* end = &spelling[5];
  if (std::from_chars(&spelling[3], end, byte, 16).ptr != end) return spelling;
  return {static_cast<char>(byte)};
}

std::string replace_all(std::string_view text, const DecoderStep& step, Allowance& allowance) {
  if (step.text.empty()) return std::string(text);
  std::string replaced;
  for (size_t at = text.find(step.text); at != std::string_view::npos; at = text.find(step.text)) {
    allowance.grow(step.content.size());
    replaced.append(text, 0, at).append(step.content);
    text.remove_prefix(at + step.text.size());
  }
  return replaced.append(text);
}

}  // namespace

std::string decode_spelling(const std::vector<DecoderStep>& steps, std::string_view spelling, bool first,
                            Allowance& allowance) {
  using enum DecoderStep::Kind;
  std::string bytes(spelling);
  for (const DecoderStep& step : steps) {
    switch (step.kind) {
      case kByteLevel: bytes = from_byte_level(bytes).value_or(bytes); break;
      case kByteFallback: bytes = from_byte_fallback(std::move(bytes)); break;
      case kReplace: bytes = replace_all(bytes, step, allowance); break;
      case kReplaceInFirst:
        if (first) bytes = replace_all(bytes, step, allowance);
        break;
      case kSpaceBetween:
        if (!first) bytes.insert(0, " ");
        break;
      case kCount: INGOT_ASSERT(false);
    }
  }
  return bytes;
}

}  // namespace ingot
