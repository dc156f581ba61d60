#include "text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::unicode {
namespace {

utf8proc_category_t category(char32_t c) { return utf8proc_category(static_cast<utf8proc_int32_t>(c)); }
int combining_class(utf8proc_int32_t c) { return utf8proc_get_property(c)->combining_class; }

// utf8proc would order marks itself, but in quadratic time.
void order_marks(std::vector<utf8proc_int32_t>& points) {
  const auto is_starter = [](utf8proc_int32_t c) { return combining_class(c) == 0; };
  for (auto run = points.begin(); run != points.end();) {
    run = std::find_if_not(run, points.end(), is_starter);
    const auto end = std::find_if(run, points.end(), is_starter);
    std::stable_sort(run, end, [](auto a, auto b) { return combining_class(a) < combining_class(b); });
    run = end;
  }
}

struct Sequence {
  size_t valid;   // how many bytes fit a character
  size_t needed;  // how many that character has; 0 if none starts so
};

Sequence scan_sequence(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xc2 || lead > 0xf4) return {1, 0};
  const size_t needed = 2 + static_cast<size_t>(lead >= 0xe0) + static_cast<size_t>(lead >= 0xf0);
  // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
  unsigned low = 0x80;
  unsigned high = 0xbf;
  if (lead == 0xe0) low = 0xa0;
  if (lead == 0xf0) low = 0x90;
  if (lead == 0xed) high = 0x9f;
  if (lead == 0xf4) high = 0x8f;
  size_t valid = 1;
  for (; valid < std::min(needed, bytes.size()); ++valid, low = 0x80, high = 0xbf) {
    const auto byte = static_cast<unsigned char>(bytes[valid]);
    if (byte < low || byte > high) break;
  }
  return {valid, needed};
}

}  // namespace

char32_t code_point_at(std::string_view text, size_t at) {
  const auto lead = static_cast<unsigned char>(text[at]);
  if (lead < 0x80) return lead;
  const size_t tail = std::min<size_t>(next(text, at) - at - 1, 3);
  char32_t point = lead & (0x3f >> tail);
  for (size_t i = 1; i <= tail; ++i) point = (point << 6) | (text[at + i] & 0x3f);
  return point;
}

size_t length(std::string_view text) { return text.size() - std::ranges::count_if(text, is_continuation); }

bool is_space(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
  return c == 0x85 || (category(c) >= UTF8PROC_CATEGORY_ZS && category(c) <= UTF8PROC_CATEGORY_ZP);
}

bool is_letter(char32_t c) {
  return category(c) >= UTF8PROC_CATEGORY_LU && category(c) <= UTF8PROC_CATEGORY_LO;
}
bool is_digit(char32_t c) { return category(c) == UTF8PROC_CATEGORY_ND; }
bool is_lower(char32_t c) { return category(c) == UTF8PROC_CATEGORY_LL; }
bool is_upper(char32_t c) { return category(c) == UTF8PROC_CATEGORY_LU; }

bool is_printable(char32_t c) {
  return c == ' ' || (category(c) >= UTF8PROC_CATEGORY_LU && category(c) <= UTF8PROC_CATEGORY_SO);
}

std::string to_lower(std::string_view text) {
  std::string lower;
  for (size_t at = 0; at < text.size(); at = next(text, at)) {
    const char32_t c = code_point_at(text, at);
    append_utf8(lower, utf8proc_tolower(static_cast<utf8proc_int32_t>(c)));
    if (c == U'İ') append_utf8(lower, 0x307);  // it keeps its dot
  }
  return lower;
}

std::string to_upper(std::string_view text) {
  std::string upper;
  for (size_t at = 0; at < text.size(); at = next(text, at)) {
    const char32_t c = code_point_at(text, at);
    if (c == U'ß') {
      upper += "SS";
    } else {
      append_utf8(upper, utf8proc_toupper(static_cast<utf8proc_int32_t>(c)));
    }
  }
  return upper;
}

std::string normalize(std::string_view text, Form form) {
  if (std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; })) return std::string(text);
  const bool compose = form == Form::kNfc || form == Form::kNfkc;
  const bool compatible = form == Form::kNfkc || form == Form::kNfkd;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                     (compatible ? UTF8PROC_COMPAT : 0));
  std::vector<utf8proc_int32_t> points;
  std::array<utf8proc_int32_t, 32> parts{};  // the longest decomposition has 18
  for (size_t at = 0; at < text.size(); at = next(text, at)) {
    const auto c = static_cast<utf8proc_int32_t>(code_point_at(text, at));
    const auto count = utf8proc_decompose_char(c, parts.data(), parts.size(), options, nullptr);
    INGOT_ASSERT(count >= 0 && count <= std::ssize(parts));
    points.insert(points.end(), parts.begin(), parts.begin() + count);
  }
  order_marks(points);
  points.resize(utf8proc_normalize_utf32(points.data(), std::ssize(points), options));
  std::string normal;
  for (const utf8proc_int32_t c : points) append_utf8(normal, c);
  return normal;
}

std::string take_text(std::string& bytes, bool last) {
  std::string text;
  size_t at = 0;
  while (at < bytes.size()) {
    const auto [valid, needed] = scan_sequence(std::string_view(bytes).substr(at));
    if (valid < needed && at + valid == bytes.size() && !last) break;
    text += valid == needed ? std::string_view(bytes).substr(at, valid) : "\uFFFD";
    at += valid;
  }
  bytes.erase(0, at);
  return text;
}

}  // namespace ingot::unicode
