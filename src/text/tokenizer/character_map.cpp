#include "text/tokenizer/character_map.h"

#include <cstring>

#include "base/error.h"
#include "base/strings.h"
#include "text/unicode.h"

namespace ingot {
namespace {

constexpr uint32_t kIsValue = 1U << 31;
// Real rules match a few characters. A trie with a cycle would match for ever.
constexpr size_t kMaxRuleBytes = 256;

uint32_t label(uint32_t unit) { return unit & (kIsValue | 0xff); }
bool has_value(uint32_t unit) { return (unit & 0x100) != 0; }
uint32_t children(uint32_t unit) { return unit >> 10 << ((unit & 0x200) != 0 ? 8 : 0); }

[[noreturn]] void refuse_damaged() { refuse("the tokenizer's precompiled character map is damaged"); }

}  // namespace

CharacterMap::CharacterMap(std::span<const char> stored) {
  if (stored.empty()) return;
  uint32_t trie_bytes = 0;
  if (stored.size() < sizeof(trie_bytes)) refuse_damaged();
  std::memcpy(&trie_bytes, stored.data(), sizeof(trie_bytes));
  stored = stored.subspan(sizeof(trie_bytes));
  if (trie_bytes == 0 || trie_bytes > stored.size() || trie_bytes % sizeof(uint32_t) != 0) refuse_damaged();
  units_.resize(trie_bytes / sizeof(uint32_t));
  std::memcpy(units_.data(), stored.data(), trie_bytes);
  replacements_.assign(stored.begin() + trie_bytes, stored.end());
  if (find_invalid_utf8(replacements_) != std::string_view::npos) refuse_damaged();
}

uint32_t CharacterMap::unit(uint32_t node) const { return node < units_.size() ? units_[node] : kIsValue; }

std::optional<CharacterMap::Match> CharacterMap::find(std::string_view text, Prefer prefer) const {
  size_t matched = 0;
  uint32_t at = 0;
  uint32_t node = children(unit(0));
  for (size_t length = 1; length <= text.size(); ++length) {
    const auto byte = static_cast<uint8_t>(text[length - 1]);
    const uint32_t edge = unit(node ^ byte);
    if (byte == 0 || label(edge) != byte) break;
    if (length > kMaxRuleBytes)
      refuse("the tokenizer's character map has a rule of over {} bytes. Use another tokenizer",
             kMaxRuleBytes);
    node ^= byte ^ children(edge);
    if (!has_value(edge)) continue;
    at = unit(node) & ~kIsValue;
    if (at >= replacements_.size() || unicode::is_continuation(replacements_[at]) ||
        (length < text.size() && unicode::is_continuation(text[length]))) {
      refuse_damaged();
    }
    matched = length;
    if (prefer == Prefer::kShortest) break;
  }
  if (matched == 0) return std::nullopt;
  return Match{matched, &replacements_[at]};
}

}  // namespace ingot
