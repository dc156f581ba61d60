// A number that depends on the sizes of a call, such as (s1 // 5 - 1)*s0.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ingot {

using SymbolValues = std::map<std::string, double, std::less<>>;

// It is kept as a sum of products, so that formulas which differ only in their arithmetic compare equal.
// Truth is 1 or 0.
class Formula {
 public:
  Formula(double constant = 0);
  Formula(std::integral auto constant) : Formula(static_cast<double>(constant)) {}

  static Formula symbol(std::string name);
  // An operator of Python, such as "//" or "<=", or a function such as "max". Refuses any other.
  static Formula apply(std::string_view function, std::vector<Formula> arguments);

  // Gives the meaning of a name and its arguments, of which a symbol has none.
  using Vocabulary = std::function<Formula(std::string_view name, std::vector<Formula> arguments)>;
  // Reads Python's syntax. Quotes around a name and keyword arguments are ignored.
  static Formula parse(std::string_view text, const Vocabulary& vocabulary);
  static Formula parse(std::string_view text);
  std::string text() const;

  std::optional<double> constant() const;
  std::set<std::string> symbols() const;
  // Both refuse a symbol that has no value.
  double evaluate(const SymbolValues& values) const;
  int64_t evaluate_whole(const SymbolValues& values) const;

  // Nothing unless the quotient is whole for all values of the symbols.
  std::optional<Formula> divided_by(const Formula& divisor) const;

  friend Formula operator+(Formula a, const Formula& b);
  friend Formula operator*(const Formula& a, const Formula& b);
  friend Formula operator-(const Formula& a, const Formula& b) { return a + b * -1; }
  bool operator==(const Formula&) const = default;

 private:
  struct Application;
  // A symbol, or a function of formulas. Its text identifies it.
  struct Atom {
    std::string text;
    std::shared_ptr<const Application> application;

    bool operator==(const Atom& other) const { return text == other.text; }
    auto operator<=>(const Atom& other) const { return text <=> other.text; }
  };
  using Product = std::vector<Atom>;  // sorted
  struct HighestFirst {
    bool operator()(const Product& a, const Product& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };

  Formula(Product product, double coefficient);

  std::map<Product, double, HighestFirst> terms_;  // no coefficient is zero
};

using Sizes = std::vector<Formula>;

inline Formula floor_divide(Formula a, Formula b) {
  return Formula::apply("//", {std::move(a), std::move(b)});
}
inline Formula larger(Formula a, Formula b) { return Formula::apply("max", {std::move(a), std::move(b)}); }
inline Formula smaller(Formula a, Formula b) { return Formula::apply("min", {std::move(a), std::move(b)}); }

std::vector<int64_t> evaluate(const Sizes& sizes, const SymbolValues& values);
// "[s0, 3, 224]"
std::string to_string(const Sizes& sizes);

}  // namespace ingot
