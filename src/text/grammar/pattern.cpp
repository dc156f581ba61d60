#include "text/grammar/pattern.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace ingot::grammar {
namespace {

constexpr size_t kMaxLength = 2000;
constexpr int kMaxGroupDepth = 32;

// ECMA-262's.
std::optional<Characters> class_named(char32_t letter) {
  switch (letter) {
    case 'd': return Characters{{'0', '9'}};
    case 'w': return Characters{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    case 's':
      return Characters{{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
                        {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                        {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    default: return std::nullopt;
  }
}

class PatternParser {
 public:
  PatternParser(Builder& builder, JsonSyntax& syntax, std::string_view pattern, Quoting quoting,
                std::string_view where)
      : builder_(builder), syntax_(syntax), text_(code_points(pattern)), quoting_(quoting), where_(where) {}

  Pattern parse() {
    if (text_.size() > kMaxLength) reject(str("over {} characters", kMaxLength));
    const Pattern pattern = alternatives(0);
    if (at_ < text_.size()) reject("a stray )");
    return pattern;
  }

 private:
  [[noreturn]] void reject(std::string_view what) const {
    refuse("{}: {} cannot be enforced (at character {}). Simplify the pattern", where_, what, at_);
  }

  bool skip(std::u32string_view expected) {
    if (!std::u32string_view(text_).substr(at_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  char32_t take() {
    if (at_ == text_.size()) reject("an unfinished pattern");
    return text_[at_++];
  }

  bool at_branch_end() const { return at_ == text_.size() || text_[at_] == '|' || text_[at_] == ')'; }

  // Takes at most `most_digits`.
  std::optional<int32_t> number(int base, size_t most_digits) {
    std::string digits;
    for (const char32_t c : text_.substr(at_, most_digits))
      digits += c < 0x80 && c != '-' ? static_cast<char>(c) : ' ';
    int32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    at_ += end - digits.data();
    return error == std::errc() ? std::optional(value) : std::nullopt;
  }

  Pattern alternatives(int depth) {
    if (depth > kMaxGroupDepth) reject(str("groups nested over {} deep", kMaxGroupDepth));
    Pattern all{.rule = builder_.impossible(), .shortest = kUnbounded};
    do {
      const Pattern one = branch(depth);
      builder_.extend(all.rule, one.rule);
      all = {all.rule, std::min(all.shortest, one.shortest), std::max(all.longest, one.longest)};
    } while (skip(U"|"));
    return all;
  }

  Pattern branch(int depth) {
    std::vector<Rule> parts;
    Pattern whole;
    const auto append = [&](const Pattern& part) {
      parts.push_back(part.rule);
      whole.shortest = std::min<int64_t>(whole.shortest + part.shortest, kUnbounded);
      whole.longest = std::min<int64_t>(whole.longest + part.longest, kUnbounded);
    };
    const auto anything = [&] {
      return Pattern{builder_.repeat(syntax_.any_character(quoting_)), 0, kUnbounded};
    };
    if (depth == 0 && !skip(U"^")) append(anything());
    bool anchored = false;
    while (!at_branch_end()) {
      anchored = depth == 0 && skip(U"$");
      if (anchored && !at_branch_end()) reject("an anchor in the middle");
      if (!anchored) append(repeated(atom(depth)));
    }
    if (depth == 0 && !anchored) append(anything());
    whole.rule = builder_.sequence(std::move(parts));
    return whole;
  }

  Pattern repeated(const Pattern& part) {
    int32_t least = 0;
    int32_t most = kUnbounded;
    if (skip(U"+")) {
      least = 1;
    } else if (skip(U"?")) {
      most = 1;
    } else if (skip(U"{")) {
      least = number(10, 6).value_or(-1);
      most = skip(U",") ? number(10, 6).value_or(kUnbounded) : least;
      if (least < 0 || most < least || !skip(U"}")) reject("this count");
    } else if (!skip(U"*")) {
      return part;
    }
    skip(U"?");  // laziness changes which match is found, not whether
    if (part.shortest == 0) {
      // The matcher would try every count at once.
      if (most > 1 && most != kUnbounded) reject("a counted group that may be empty");
      least = 0;
    }
    return {builder_.repeat(part.rule, least, most), std::min<int64_t>(part.shortest * least, kUnbounded),
            std::min<int64_t>(part.longest * most, kUnbounded)};
  }

  Pattern atom(int depth) {
    const char32_t c = take();
    if (c == '(') {
      if (!skip(U"?:") && skip(U"?")) reject("a look-around, flag or named group");
      const Pattern inside = alternatives(depth + 1);
      take();
      return inside;
    }
    if (c == '^' || c == '$') reject("an anchor in the middle or in a group");
    if (c == '*' || c == '+' || c == '?' || c == '{') reject("a repetition of nothing");
    const Characters characters = c == '['    ? bracketed()
                                  : c == '\\' ? escaped()
                                  : c == '.'  ? complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}})
                                              : Characters{{c, c}};
    return {syntax_.character(characters, quoting_), 1, 1};
  }

  Characters bracketed() {
    const bool negated = skip(U"^");
    const auto item = [&] {
      if (skip(U"[:")) reject("a POSIX class");
      const char32_t c = take();
      return c == '\\' ? escaped() : Characters{{c, c}};
    };
    const auto is_single = [](const Characters& set) {
      return set.size() == 1 && set[0].first == set[0].second;
    };
    Characters characters;
    while (!skip(U"]")) {
      Characters next = item();
      if (is_single(next) && text_.compare(at_, 2, U"-]") != 0 && skip(U"-")) {
        const Characters end = item();
        if (!is_single(end) || end[0].first < next[0].first) reject("this range");
        next[0].second = end[0].first;
      }
      characters.insert(characters.end(), next.begin(), next.end());
    }
    return negated ? complement(std::move(characters)) : characters;
  }

  Characters escaped() {
    char32_t c = take();
    if (const auto named = class_named(c)) return *named;
    if (const auto named = class_named(c - 'A' + 'a')) return complement(*named);
    if (const size_t control = std::u32string_view(U"tnvfr").find(c); control != std::u32string_view::npos) {
      c = '\t' + control;
    } else if (c == 'x' || c == 'u') {
      const size_t digits = c == 'x' ? 2 : 4;
      const size_t end = at_ + digits;
      c = number(16, digits).value_or(0);
      if (at_ != end) reject("this escape");
    } else if (c < 0x80 && std::isalnum(static_cast<int>(c)) != 0) {
      reject(str("\\{}", static_cast<char>(c)));
    }
    return {{c, c}};
  }

  Builder& builder_;
  JsonSyntax& syntax_;
  std::u32string text_;
  Quoting quoting_;
  std::string_view where_;
  size_t at_ = 0;
};

}  // namespace

Pattern add_pattern(Builder& builder, JsonSyntax& syntax, std::string_view pattern, Quoting quoting,
                    std::string_view where) {
  return PatternParser(builder, syntax, pattern, quoting, where).parse();
}

std::optional<std::string> format_pattern(std::string_view format) {
  const std::string leap_year = R"([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)";
  const std::string day =
      R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
  const std::string date = R"(([1-9]\d{3}-()" + day + ")|(" + leap_year + ")-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + minute + ")";
  const std::string clock_span = R"(T(\d{1,9}H(\d{1,9}M(\d{1,9}S)?)?|\d{1,9}M(\d{1,9}S)?|\d{1,9}S))";
  const std::string calendar_span = R"((\d{1,4}Y(\d{1,4}M(\d{1,6}D)?)?|\d{1,4}M(\d{1,6}D)?|\d{1,6}D))";
  const std::string host = "([a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?\\.){1,4}[a-z]{2,20}";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string hex = "[0-9a-fA-F]";
  const std::string group = hex + "{1,4}";
  const std::string groups = "(" + group + "(:" + group + "){0,2})?";
  const std::string path = "([\\w.~/?=&+:@,-]|%" + hex + "{2}){0,500}";
  const std::pair<std::string_view, std::string> formats[] = {
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", "P(" + calendar_span + "(" + clock_span + ")?|" + clock_span + R"(|\d{1,4}W))"},
      {"email", R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)" + host},
      {"hostname", host},
      {"ipv4", octet + "(\\." + octet + "){3}"},
      {"ipv6", group + "(:" + group + "){7}|" + groups + "::" + groups},
      {"uri", "https?://" + host + "(:[1-9]\\d{0,3})?(/" + path + ")?"},
      {"uuid", hex + "{8}(-" + hex + "{4}){3}-" + hex + "{12}"},
  };
  for (const auto& [name, pattern] : formats) {
    if (name == format) return "^(" + pattern + ")$";
  }
  return std::nullopt;
}

}  // namespace ingot::grammar
