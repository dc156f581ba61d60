#include "text/grammar/number_range.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace ingot::grammar {
namespace {

// Before the point, unless a bound has more. They fit 64 bits.
constexpr size_t kMaxWholeDigits = 18;
// Decimals this short are different doubles, so none rounds onto an exclusive bound.
constexpr size_t kExactDigits = 15;
constexpr int32_t kMaxFractionDigits = 20;

// A bound on the absolute value, in decimal.
struct Magnitude {
  std::string digits = "0";  // without the point
  size_t whole_digits = 1;
  bool exclusive = false;

  char digit(size_t at) const { return at < digits.size() ? digits[at] : '0'; }
  bool is_zero_from(size_t at) const { return digits.find_first_not_of('0', at) == std::string::npos; }
};

double value_of(const Bound& bound) { return bound.value.as_number("a bound"); }

Magnitude magnitude_of(const Bound& bound) {
  std::string digits = bound.value.dump();
  if (!bound.value.is_int()) {
    std::array<char, 400> text{};  // the longest double has 326 characters
    digits.assign(
        text.data(),
        std::to_chars(text.data(), text.data() + text.size(), value_of(bound), std::chars_format::fixed).ptr);
  }
  std::erase(digits, '-');
  const size_t whole_digits = std::min(digits.find('.'), digits.size());
  std::erase(digits, '.');
  return {digits, whole_digits, bound.exclusive};
}

// The numbers with one count of digits before the point.
class SameLength {
 public:
  SameLength(Builder& builder, size_t whole_digits, size_t total_digits)
      : builder_(builder), whole_digits_(whole_digits), total_digits_(total_digits) {}

  // The digits from `at` on. A bound is null once the digits before have left it behind.
  Rule digits_from(size_t at, const Magnitude* low, const Magnitude* high) {
    if (at > 0 && low == nullptr && high == nullptr) return free_digits_from(at);
    std::vector<Rule> digits;
    if (at < total_digits_) {
      const char first = low != nullptr ? low->digit(at) : at == 0 && whole_digits_ > 1 ? '1' : '0';
      const char last = high != nullptr ? high->digit(at) : '9';
      const auto add = [&](int from, int to) {
        if (from > to) return;
        const Rule rest = digits_from(at + 1, from == first ? low : nullptr, to == last ? high : nullptr);
        digits.push_back(builder_.sequence({builder_.bytes(from, to), rest}));
      };
      if (first <= last) add(first, first);
      add(first + 1, last - 1);
      if (first < last) add(last, last);
    }
    Rule more = builder_.choice(std::move(digits));
    if (at == whole_digits_) more = builder_.sequence({builder_.literal("."), more});
    const bool reaches_low = low == nullptr || (low->is_zero_from(at) && !low->exclusive);
    const bool stays_below_high = high == nullptr || !high->is_zero_from(at) || !high->exclusive;
    return at >= whole_digits_ && reaches_low && stays_below_high ? builder_.optional(more) : more;
  }

 private:
  Rule free_digits_from(size_t at) {
    const auto digits = [&](size_t least, size_t most) {
      return builder_.repeat(builder_.bytes('0', '9'), static_cast<int32_t>(least),
                             static_cast<int32_t>(most));
    };
    if (at > whole_digits_) return digits(0, total_digits_ - at);
    const Rule fraction =
        builder_.sequence({builder_.literal("."), digits(1, total_digits_ - whole_digits_)});
    return builder_.sequence({digits(whole_digits_ - at, whole_digits_ - at), builder_.optional(fraction)});
  }

  Builder& builder_;
  size_t whole_digits_;
  size_t total_digits_;
};

Rule add_magnitudes(Builder& builder, const Magnitude& low, const std::optional<Magnitude>& high,
                    bool integers_only) {
  const size_t longest = high ? high->whole_digits : std::max(kMaxWholeDigits, low.whole_digits + 1);
  std::vector<Rule> lengths;
  for (size_t whole = low.whole_digits; whole <= longest; ++whole) {
    const Magnitude* below = whole == low.whole_digits ? &low : nullptr;
    const Magnitude* above = high && whole == high->whole_digits ? &*high : nullptr;
    size_t total = std::max(whole, kExactDigits);
    for (const Magnitude* bound : {below, above}) {
      // The zeros that lead a tiny bound carry no precision.
      if (bound != nullptr && !bound->is_zero_from(0))
        total = std::max(
            total, std::min(bound->digits.size() + 1, bound->digits.find_first_not_of('0') + kExactDigits));
    }
    lengths.push_back(SameLength(builder, whole, integers_only ? whole : total).digits_from(0, below, above));
  }
  return builder.choice(std::move(lengths));
}

Rule add_any_number(Builder& builder, bool integers_only) {
  const Rule digit = builder.bytes('0', '9');
  const Rule whole = builder.choice(
      {builder.literal("0"),
       builder.sequence({builder.bytes('1', '9'), builder.repeat(digit, 0, kMaxWholeDigits - 1)})});
  const Rule integer = builder.sequence({builder.optional(builder.literal("-")), whole});
  if (integers_only) return integer;
  const Rule fraction =
      builder.sequence({builder.literal("."), builder.repeat(digit, 1, kMaxFractionDigits)});
  // Two digits keep it finite.
  const Rule exponent =
      builder.sequence({builder.choice({builder.literal("e"), builder.literal("E")}),
                        builder.choice({builder.empty(), builder.literal("+"), builder.literal("-")}),
                        builder.repeat(digit, 1, 2)});
  return builder.sequence({integer, builder.optional(fraction), builder.optional(exponent)});
}

}  // namespace

Rule add_number(Builder& builder, const std::optional<Bound>& lower, const std::optional<Bound>& upper,
                bool integers_only) {
  if (!lower && !upper) return add_any_number(builder, integers_only);
  const auto magnitude = [](const std::optional<Bound>& bound) {
    return bound ? std::optional(magnitude_of(*bound)) : std::nullopt;
  };
  std::vector<Rule> signs;
  if (!upper || value_of(*upper) >= 0) {
    const Magnitude low = lower && value_of(*lower) >= 0 ? magnitude_of(*lower) : Magnitude();
    signs.push_back(add_magnitudes(builder, low, magnitude(upper), integers_only));
  }
  if (!lower || value_of(*lower) < 0) {
    const Magnitude low = upper && value_of(*upper) < 0 ? magnitude_of(*upper) : Magnitude{.exclusive = true};
    signs.push_back(builder.sequence(
        {builder.literal("-"), add_magnitudes(builder, low, magnitude(lower), integers_only)}));
  }
  return builder.choice(std::move(signs));
}

}  // namespace ingot::grammar
