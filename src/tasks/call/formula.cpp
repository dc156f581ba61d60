#include "tasks/call/formula.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

// Far above any real formula. Products of sums would otherwise grow without bound.
constexpr size_t kMostTerms = 256;
constexpr size_t kMostFactors = 32;
constexpr size_t kLongestAtom = 4096;

void check_length(size_t length, size_t most, std::string_view parts) {
  if (length > most)
    refuse("a formula for a size has over {} {}. Export the model with fixed sizes", most, parts);
}

struct Definition {
  std::string_view name;
  size_t arguments;
  bool is_infix;
  double (*evaluate)(double, double);
};

double truth(bool holds) { return holds ? 1 : 0; }

constexpr Definition kFunctions[] = {
    {"//", 2, true, [](double a, double b) { return std::floor(a / b); }},
    {"%", 2, true, [](double a, double b) { return a - b * std::floor(a / b); }},
    {"/", 2, true, [](double a, double b) { return a / b; }},
    {"==", 2, true, [](double a, double b) { return truth(a == b); }},
    {"!=", 2, true, [](double a, double b) { return truth(a != b); }},
    {"<", 2, true, [](double a, double b) { return truth(a < b); }},
    {"<=", 2, true, [](double a, double b) { return truth(a <= b); }},
    {">", 2, true, [](double a, double b) { return truth(a > b); }},
    {">=", 2, true, [](double a, double b) { return truth(a >= b); }},
    {"and", 2, true, [](double a, double b) { return truth(a != 0 && b != 0); }},
    {"or", 2, true, [](double a, double b) { return truth(a != 0 || b != 0); }},
    {"&", 2, true, [](double a, double b) { return static_cast<double>(std::llround(a) & std::llround(b)); }},
    {"|", 2, true, [](double a, double b) { return static_cast<double>(std::llround(a) | std::llround(b)); }},
    {"^", 2, true, [](double a, double b) { return static_cast<double>(std::llround(a) ^ std::llround(b)); }},
    {"pow", 2, false, [](double a, double b) { return std::pow(a, b); }},
    {"max", 2, false, [](double a, double b) { return std::max(a, b); }},
    {"min", 2, false, [](double a, double b) { return std::min(a, b); }},
    {"abs", 1, false, [](double a, double) { return std::abs(a); }},
    {"floor", 1, false, [](double a, double) { return std::floor(a); }},
    {"ceil", 1, false, [](double a, double) { return std::ceil(a); }},
    {"trunc", 1, false, [](double a, double) { return std::trunc(a); }},
    {"round", 1, false, [](double a, double) { return std::nearbyint(a); }},
    {"sqrt", 1, false, [](double a, double) { return std::sqrt(a); }},
    {"log", 1, false, [](double a, double) { return std::log(a); }},
    {"log2", 1, false, [](double a, double) { return std::log2(a); }},
};

}  // namespace

struct Formula::Application {
  const Definition* function;
  std::vector<Formula> arguments;
};

Formula::Formula(double constant) : Formula({}, constant) {}

Formula::Formula(Product product, double coefficient) {
  if (coefficient != 0) terms_[std::move(product)] = coefficient;
}

Formula Formula::symbol(std::string name) {
  check_length(name.size(), kLongestAtom, "letters in one factor");
  return {{{std::move(name)}}, 1};
}

Formula Formula::apply(std::string_view function, std::vector<Formula> arguments) {
  const auto* found = std::ranges::find(kFunctions, function, &Definition::name);
  if (found == std::end(kFunctions) || found->arguments != arguments.size())
    refuse("the function {:.40} of {} sizes is unknown", function, arguments.size());
  const Formula &first = arguments.front(), &last = arguments.back();
  if (const auto a = first.constant(), b = last.constant(); a && b) return found->evaluate(*a, *b);
  if (function == "//" && last == 1) return first;

  std::vector<std::string> parts;
  for (const Formula& argument : arguments) {
    const bool needs_brackets = found->is_infix && argument.terms_.size() > 1;
    const bool is_product =
        found->is_infix && !parts.empty() && argument.text().find('*') != std::string::npos;
    parts.push_back(needs_brackets || is_product ? "(" + argument.text() + ")" : argument.text());
  }
  std::string text = found->is_infix ? str("({} {} {})", parts[0], function, parts[1])
                                     : str("{}({})", function, join(parts, ", "));
  check_length(text.size(), kLongestAtom, "letters in one factor");
  return {{{std::move(text), std::make_shared<Application>(Application{found, std::move(arguments)})}}, 1};
}

std::string Formula::text() const {
  std::string text;
  for (const auto& [product, coefficient] : terms_) {
    std::vector<std::string> factors;
    if (product.empty() || std::abs(coefficient) != 1)
      factors.push_back(str("{:.17g}", std::abs(coefficient)));
    for (const Atom& atom : product) factors.push_back(atom.text);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += '-';
    text += join(factors, "*");
  }
  return text.empty() ? "0" : text;
}

std::optional<double> Formula::constant() const {
  if (terms_.empty()) return 0;
  return terms_.begin()->first.empty() ? std::optional(terms_.begin()->second) : std::nullopt;
}

std::set<std::string> Formula::symbols() const {
  std::set<std::string> names;
  for (const auto& [product, coefficient] : terms_) {
    for (const Atom& atom : product) {
      if (!atom.application) {
        names.insert(atom.text);
        continue;
      }
      for (const Formula& argument : atom.application->arguments) names.merge(argument.symbols());
    }
  }
  return names;
}

double Formula::evaluate(const SymbolValues& values) const {
  const auto value_of = [&](const Atom& atom) {
    if (atom.application) {
      const auto& [function, arguments] = *atom.application;
      return function->evaluate(arguments[0].evaluate(values),
                                arguments.size() > 1 ? arguments[1].evaluate(values) : 0);
    }
    const auto found = values.find(atom.text);
    if (found == values.end()) refuse("the size {} is unknown", atom.text);
    return found->second;
  };
  double sum = 0;
  for (const auto& [product, coefficient] : terms_) {
    double term = coefficient;
    for (const Atom& atom : product) term *= value_of(atom);
    sum += term;
  }
  return sum;
}

int64_t Formula::evaluate_whole(const SymbolValues& values) const {
  const double value = evaluate(values);
  if (std::isnan(value) || std::abs(value) > INT32_MAX) refuse("the size {} cannot be {}", text(), value);
  return std::llround(value);
}

std::optional<Formula> Formula::divided_by(const Formula& divisor) const {
  if (divisor.terms_.empty()) return std::nullopt;
  const auto& [its_product, its_coefficient] = *divisor.terms_.begin();
  Formula quotient, rest = *this;
  while (!rest.terms_.empty()) {
    const auto& [product, coefficient] = *rest.terms_.begin();
    if (!std::ranges::includes(product, its_product) || std::fmod(coefficient, its_coefficient) != 0)
      return std::nullopt;
    Product others;
    std::ranges::set_difference(product, its_product, std::back_inserter(others));
    const Formula term(std::move(others), coefficient / its_coefficient);
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}

Formula operator+(Formula a, const Formula& b) {
  for (const auto& [product, coefficient] : b.terms_) {
    a.terms_[product] += coefficient;
    if (a.terms_[product] == 0) a.terms_.erase(product);
  }
  check_length(a.terms_.size(), kMostTerms, "terms");
  return a;
}

Formula operator*(const Formula& a, const Formula& b) {
  Formula sum;
  for (const auto& [left, left_coefficient] : a.terms_) {
    for (const auto& [right, right_coefficient] : b.terms_) {
      check_length(left.size() + right.size(), kMostFactors, "factors");
      Formula::Product product;
      std::ranges::merge(left, right, std::back_inserter(product));
      sum = std::move(sum) + Formula(std::move(product), left_coefficient * right_coefficient);
    }
  }
  return sum;
}

std::vector<int64_t> evaluate(const Sizes& sizes, const SymbolValues& values) {
  std::vector<int64_t> shape;
  shape.reserve(sizes.size());
  for (const Formula& size : sizes) shape.push_back(size.evaluate_whole(values));
  return shape;
}

std::string to_string(const Sizes& sizes) {
  std::vector<std::string> parts;
  parts.reserve(sizes.size());
  for (const Formula& size : sizes) parts.push_back(size.text());
  return "[" + join(parts, ", ") + "]";
}

}  // namespace ingot
