#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <sstream>

#include "base/error.h"
#include "base/strings.h"
#include "ir/formula.h"

namespace ingot {
namespace {

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool is_in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.'; }

class Parser {
 public:
  Parser(std::string_view text, const Formula::Vocabulary& vocabulary)
      : text_(text), rest_(text), vocabulary_(vocabulary) {}

  Formula whole() {
    Formula formula = chain(0);
    if (!trim(rest_).empty()) refuse_syntax();
    return formula;
  }

  Sizes list() {
    Sizes sizes;
    expect("[");
    for (bool more = !take("]"); more; more = !take("]")) {
      if (sizes.size() == kLongestList) refuse_syntax();
      if (!sizes.empty()) expect(",");
      sizes.push_back(chain(0));
    }
    if (!trim(rest_).empty()) refuse_syntax();
    return sizes;
  }

 private:
  static constexpr int kDeepest = 100;
  static constexpr size_t kLongestList = 64;
  // From the loosest to the tightest. An operator comes before those that it starts with.
  static constexpr std::array<std::string_view, 6> kLevels[] = {{"or"},
                                                                {"and"},
                                                                {"==", "!=", "<=", ">=", "<", ">"},
                                                                {"|"},
                                                                {"^"},
                                                                {"&"},
                                                                {"+", "-"},
                                                                {"*", "//", "/", "%"}};
  static constexpr size_t kComparisons = 2;

  [[noreturn]] void refuse_syntax() const { refuse("the formula '{:.80}' cannot be read", text_); }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    const std::string_view after = rest_.substr(token.size());
    if (is_in_name(token[0]) && !after.empty() && is_in_name(after[0])) return false;
    rest_ = after;
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse_syntax();
  }

  static Formula combine(std::string_view sign, Formula a, Formula b) {
    if (sign == "+") return a + b;
    if (sign == "-") return a - b;
    return sign == "*" ? a * b : Formula::apply(sign, {std::move(a), std::move(b)});
  }

  Formula chain(size_t level) {
    if (level == std::size(kLevels)) return signed_power();
    if (level == kComparisons && take("not")) return negation();
    const std::span signs(kLevels[level].begin(), std::ranges::find(kLevels[level], ""));
    Formula result = chain(level + 1);
    for (;;) {
      const auto sign = std::ranges::find_if(signs, [&](std::string_view token) { return take(token); });
      if (sign == signs.end()) return result;
      result = combine(*sign, std::move(result), chain(level + 1));
    }
  }

  Formula negation() {
    if (++depth_ > kDeepest) refuse_syntax();
    const Formula negated = chain(kComparisons);
    --depth_;
    return Formula::apply("==", {negated, 0});
  }

  Formula signed_power() {
    if (++depth_ > kDeepest) refuse_syntax();
    Formula result = take("-") ? signed_power() * -1 : primary();
    if (take("**")) result = Formula::apply("pow", {result, signed_power()});
    --depth_;
    return result;
  }

  Formula primary() {
    for (const auto& [open, close] : {std::pair("(", ")"), std::pair("'", "'")}) {
      if (!take(open)) continue;
      Formula inner = chain(0);
      expect(close);
      return inner;
    }
    if (!rest_.empty() && is_digit(rest_[0])) return number();
    const std::string_view called = name();
    std::vector<Formula> arguments;
    if (take("(")) {
      for (bool more = true; more; more = take(",")) {
        if (!skip_keyword_argument()) arguments.push_back(chain(0));
      }
      expect(")");
    }
    return vocabulary_(called, std::move(arguments));
  }

  double number() {
    const std::string_view word = rest_.substr(0, name_length());
    if (int32_t integer = 0; word.size() < 10 && std::ranges::all_of(word, is_digit)) {
      std::from_chars(word.data(), word.data() + word.size(), integer);
      rest_.remove_prefix(word.size());
      return integer;
    }
    constexpr size_t kLongest = 40;
    // A program that embeds Ingot may have chosen a locale with a decimal comma.
    std::istringstream digits(std::string(rest_.substr(0, kLongest)) + ' ');
    digits.imbue(std::locale::classic());
    double value = 0;
    if (!(digits >> value)) refuse_syntax();
    rest_.remove_prefix(static_cast<size_t>(digits.tellg()));
    return value;
  }

  size_t name_length() const { return std::ranges::find_if_not(rest_, is_in_name) - rest_.begin(); }

  std::string_view name() {
    const std::string_view found = rest_.substr(0, name_length());
    if (found.empty()) refuse_syntax();
    rest_.remove_prefix(found.size());
    return found;
  }

  bool skip_keyword_argument() {
    rest_ = trim(rest_);
    const std::string_view after = rest_.substr(name_length());
    if (!after.starts_with('=') || after.starts_with("==")) return false;
    rest_ = after.substr(1);
    name();
    return true;
  }

  std::string_view text_;
  std::string_view rest_;
  const Formula::Vocabulary& vocabulary_;
  int depth_ = 0;
};

const Formula::Vocabulary& plain_vocabulary() {
  static const Formula::Vocabulary kPlain = [](std::string_view name, std::vector<Formula> arguments) {
    return arguments.empty() ? Formula::symbol(std::string(name))
                             : Formula::apply(name, std::move(arguments));
  };
  return kPlain;
}

}  // namespace

Formula Formula::parse(std::string_view text, const Vocabulary& vocabulary) {
  return Parser(text, vocabulary).whole();
}

Formula Formula::parse(std::string_view text) { return parse(text, plain_vocabulary()); }

Sizes parse_sizes(std::string_view text) { return Parser(text, plain_vocabulary()).list(); }

}  // namespace ingot
