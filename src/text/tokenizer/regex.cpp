#include "text/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>
#include <string>
#include <utility>

#include "base/error.h"
#include "text/tokenizer_spec.h"
#include "text/unicode.h"

namespace ingot {
namespace {

constexpr size_t kMaxPatternBytes = 16'384;
// Of the places that a match may backtrack to.
constexpr uint32_t kMaxHeapKiB = 256 << 10;

template <auto Free>
struct Freer {
  void operator()(auto* pointer) const { Free(pointer); }
};
using Code = std::unique_ptr<pcre2_code, Freer<pcre2_code_free>>;
using MatchData = std::unique_ptr<pcre2_match_data, Freer<pcre2_match_data_free>>;
using MatchContext = std::unique_ptr<pcre2_match_context, Freer<pcre2_match_context_free>>;

PCRE2_SPTR units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string error_text(int error) {
  std::array<char, 256> text{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
  return text.data();
}

Code compile(std::string_view pattern, int& error) {
  PCRE2_SIZE offset = 0;
  return Code(
      pcre2_compile(units(pattern), pattern.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT,
                    &error, &offset, nullptr));
}

// PCRE2's own limit starts afresh at each place in the text, and misses what a repeat scans. So it reports
// each item of a pattern that it tries to this, which charges the whole search.
struct Meter {
  Allowance& allowance;
  size_t position = 0;

  static int tick(pcre2_callout_block* block, void* self) {
    Meter& meter = *static_cast<Meter*>(self);
    const size_t from = std::exchange(meter.position, block->current_position);
    const size_t scanned = std::max(meter.position, from) - from;
    return meter.allowance.try_spend(1 + (scanned / 8)) ? 0 : PCRE2_ERROR_CALLOUT;
  }
};

// Rewrites the constructs that mean one thing to Oniguruma and another to PCRE2.
class Translator {
 public:
  explicit Translator(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  std::string translate() && {
    while (!rest_.empty()) {
      if (rest_[0] == '\\' && rest_.size() > 1) {
        escape();
      } else if (depth_ > 0) {
        class_member();
      } else {
        if (rest_.starts_with("}+")) unsupported("{n,m}+");
        if (rest_.starts_with("(?m")) unsupported("(?m)");
        if (rest_[0] == '[') depth_ = 1;
        copy(1);
      }
    }
    return std::move(out_);
  }

 private:
  [[noreturn]] void unsupported(std::string_view construct) const {
    refuse("the pattern {:.200} uses {}, which is not supported", pattern_, construct);
  }
  void replace(size_t count, std::string_view text) {
    out_ += text;
    rest_.remove_prefix(count);
  }
  void copy(size_t count) { replace(count, rest_.substr(0, count)); }
  void set(std::string_view members, bool negated) {
    if (depth_ > 0 && negated) unsupported(str("{} in a class", rest_.substr(0, 2)));
    replace(2, depth_ > 0 ? std::string(members) : str("[{}{}]", negated ? "^" : "", members));
  }

  void escape() {
    const char letter = rest_[1];
    const size_t brace = letter == 'p' || letter == 'P' || letter == 'x' ? rest_.find('}') : 0;
    if (letter == 's' || letter == 'S') {  // PCRE2's \s also takes U+180E
      replace(2, letter == 's' ? R"(\p{White_Space})" : R"(\P{White_Space})");
    } else if (letter == 'w' || letter == 'W') {
      // Outside a class, Oniguruma also counts Latin-1's superscripts and fractions.
      set(std::string(R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})") + (depth_ > 0 ? "" : "²³¹¼½¾"), letter == 'W');
    } else if (letter == 'h' || letter == 'H') {
      set("0-9a-fA-F", letter == 'H');
    } else if (letter == 'v') {
      replace(2, R"(\x0b)");
    } else if (letter == 'u' && rest_.size() >= 6) {
      replace(6, str("\\x{{{}}}", rest_.substr(2, 4)));
    } else if (brace > 2 && brace != std::string_view::npos && rest_[2] == '{') {
      // To PCRE2, a bare script name also covers the punctuation that the script shares with others.
      const std::string script = str("\\{}{{sc:{}}}", letter, rest_.substr(3, brace - 3));
      int error = 0;
      replace(brace + 1, compile(script, error) ? script : rest_.substr(0, brace + 1));
    } else {
      copy(2);
    }
  }

  // A class within a class is a union, so its brackets can go.
  void class_member() {
    if (rest_.starts_with("&&")) unsupported("&& in a class");
    if (rest_.starts_with("[^")) unsupported("a negated class in a class");
    if (rest_.starts_with("[:")) unsupported("a POSIX class");
    if (rest_[0] == '[') {
      ++depth_;
      replace(1, "");
    } else if (rest_[0] == ']') {
      replace(1, --depth_ == 0 ? "]" : "");
    } else {
      copy(1);
    }
  }

  std::string_view pattern_;
  std::string_view rest_;
  std::string out_;
  int depth_ = 0;  // of character classes
};

}  // namespace

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (std::string_view(R"(\^$.|?*+()[]{})").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

struct Regex::Compiled {
  Code code;
  std::string pattern;
};

Regex::Regex(std::string_view pattern) {
  check_count(pattern.size(), kMaxPatternBytes, "bytes in a pattern");
  int error = 0;
  Code code = compile(Translator(pattern).translate(), error);
  if (!code) refuse("the pattern {:.200} does not compile: {}", pattern, error_text(error));
  // Where the system forbids executable memory, pcre2_match interprets the pattern.
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  compiled_ = std::make_shared<Compiled>(Compiled{std::move(code), std::string(pattern)});
}

std::vector<Span> Regex::find_all(std::string_view text, Allowance& allowance) const {
  thread_local const MatchData data(pcre2_match_data_create(1, nullptr));
  thread_local const MatchContext context(pcre2_match_context_create(nullptr));
  if (!data || !context) throw std::bad_alloc();
  Meter meter{allowance};
  pcre2_set_callout(context.get(), Meter::tick, &meter);
  pcre2_set_match_limit(context.get(), UINT32_MAX);
  pcre2_set_heap_limit(context.get(), kMaxHeapKiB);
  const auto match = [&](size_t from, uint32_t options) {
    return pcre2_match(compiled_->code.get(), units(text), text.size(), from, PCRE2_NO_UTF_CHECK | options,
                       data.get(), context.get());
  };

  std::vector<Span> matches;
  for (size_t from = 0; from <= text.size();) {
    int status = match(from, 0);
    // The interpreter keeps its frames on the heap.
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = match(from, PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) {
      allowance.spend(0);  // which refuses, if the meter ended the search
      refuse("the tokenizer's pattern {:.200} gave up on this text ({}){}", compiled_->pattern,
             status == PCRE2_ERROR_HEAPLIMIT ? str("it needs over {} MiB", kMaxHeapKiB >> 10)
                                             : error_text(status),
             allowance.remedy());
    }
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
    const Span found{bounds[0], bounds[1]};
    const bool empty = found.begin == found.end;
    if (!empty || matches.empty() || matches.back().end != found.end) matches.push_back(found);
    from = empty ? unicode::next(text, found.end) : found.end;
  }
  return matches;
}

}  // namespace ingot
