// A number that depends on the symbols of a call, such as (s1 // 5 - 1)*s0. Every size is one, and so is
// every attribute that varies with the sizes.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace ingot {

using SymbolValues = std::map<std::string, double, std::less<>>;

// It is kept as a sum of products, so that formulas which differ only in their arithmetic compare equal.
// Truth is 1 or 0. A constant takes no memory of its own, and copies share theirs.
class Formula {
 public:
  Formula(double constant = 0) : constant_(constant == 0 ? 0 : constant) {}
  Formula(std::integral auto constant) : constant_(static_cast<double>(constant)) {}

  static Formula symbol(std::string name);
  // An operator of Python, such as "//" or "<=", or a function such as "max". Refuses any other.
  static Formula apply(std::string_view function, std::vector<Formula> arguments);

  // Gives the meaning of a name and its arguments, of which a symbol has none.
  using Vocabulary = std::function<Formula(std::string_view name, std::vector<Formula> arguments)>;
  // Reads Python's syntax. Quotes around a name and keyword arguments are ignored.
  static Formula parse(std::string_view text, const Vocabulary& vocabulary);
  static Formula parse(std::string_view text);
  std::string text() const;

  bool is_constant() const { return sum_ == nullptr; }
  std::optional<double> constant() const { return is_constant() ? std::optional(constant_) : std::nullopt; }
  // Refuses a formula that is no whole constant.
  int64_t fixed() const;
  std::set<std::string> symbols() const;
  // Both refuse a symbol that has no value.
  double evaluate(const SymbolValues& values) const;
  int64_t evaluate_whole(const SymbolValues& values) const;

  // Nothing unless the quotient is whole for all values of the symbols.
  std::optional<Formula> divided_by(const Formula& divisor) const;

  friend Formula operator+(const Formula& a, const Formula& b) { return a.plus(b); }
  friend Formula operator*(const Formula& a, const Formula& b) { return a.times(b); }
  friend Formula operator-(const Formula& a, const Formula& b) { return a.plus(b.times(-1)); }
  bool operator==(const Formula& other) const;

 private:
  struct Atom;
  struct Sum;

  explicit Formula(Sum sum);
  Sum as_sum() const;
  Formula plus(const Formula& other) const;
  Formula times(const Formula& other) const;

  double constant_ = 0;  // if there is no sum
  std::shared_ptr<const Sum> sum_;
};

// A few letters can stand for much arithmetic. While one of these lives, its thread may do some seconds of
// it in all, and is then refused.
class FormulaBudget {
 public:
  FormulaBudget();
  ~FormulaBudget();
  FormulaBudget(const FormulaBudget&) = delete;
  FormulaBudget& operator=(const FormulaBudget&) = delete;

 private:
  std::optional<int64_t> outer_;
};

using Sizes = std::vector<Formula>;

inline Formula floor_divide(Formula a, Formula b) {
  return Formula::apply("//", {std::move(a), std::move(b)});
}
inline Formula larger(Formula a, Formula b) { return Formula::apply("max", {std::move(a), std::move(b)}); }
inline Formula smaller(Formula a, Formula b) { return Formula::apply("min", {std::move(a), std::move(b)}); }
Formula product(std::span<const Formula> sizes);

// False only if it is false whatever values the symbols have. Of constants, these are == and <=.
inline bool may_equal(const Formula& a, const Formula& b) {
  return a == b || (a - b).constant().value_or(0) == 0;
}
inline bool may_be_at_most(const Formula& a, const Formula& b) { return (a - b).constant().value_or(0) <= 0; }
bool may_equal(const Sizes& a, const Sizes& b);

std::vector<int64_t> evaluate(const Sizes& sizes, const SymbolValues& values);
// "[s0, 3, 224]"
std::string to_string(const Sizes& sizes);
Sizes parse_sizes(std::string_view text);

}  // namespace ingot
