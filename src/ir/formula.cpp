#include "ir/formula.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

// Far above any real formula. Products of sums would otherwise grow without bound.
constexpr size_t kMostTerms = 256;
constexpr size_t kMostFactors = 32;
constexpr size_t kLongestAtom = 4096;

// Work is counted in letters. A term takes as long as this many.
constexpr int64_t kTermWork = 32;
constexpr int64_t kMostWork = int64_t{1} << 30;
thread_local std::optional<int64_t> work_left;

void spend(int64_t work) {
  if (!work_left) return;
  *work_left -= work;
  if (*work_left < 0) refuse("its formulas for sizes take too long to work out");
}

void check_length(size_t length, size_t most, std::string_view parts) {
  if (length > most)
    refuse("a formula for a size has over {} {}. Export the model with fixed sizes", most, parts);
}

struct Operator {
  std::string_view name;
  size_t arguments;
  bool is_infix;
  double (*evaluate)(double, double);
};

double truth(bool holds) { return holds ? 1 : 0; }

constexpr Operator kFunctions[] = {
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

// A symbol, or a function of formulas. Its text identifies it.
struct Formula::Atom {
  struct Parts {
    std::string text;
    const Operator* function = nullptr;
    std::vector<Formula> arguments;
  };
  std::shared_ptr<const Parts> parts;

  static Formula alone(Parts parts);
  const std::string& text() const { return parts->text; }
  double evaluate(const SymbolValues& values) const;
  bool operator==(const Atom& other) const { return text() == other.text(); }
  auto operator<=>(const Atom& other) const { return text() <=> other.text(); }
};

struct Formula::Sum {
  using Product = std::vector<Atom>;  // sorted
  struct HighestFirst {
    bool operator()(const Product& a, const Product& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };

  std::map<Product, double, HighestFirst> terms;  // no coefficient is zero
  int64_t work = 0;                               // of going through it once

  void add(Product product, double coefficient) {
    int64_t letters = kTermWork;
    for (const Atom& atom : product) letters += std::ssize(atom.text());
    spend(letters);
    const auto [term, is_new] = terms.try_emplace(std::move(product));
    if (is_new) work += letters;
    term->second += coefficient;
    if (term->second == 0) {
      terms.erase(term);
      work -= letters;
    }
    check_length(terms.size(), kMostTerms, "terms");
  }
};

Formula Formula::Atom::alone(Parts parts) {
  check_length(parts.text.size(), kLongestAtom, "letters in one factor");
  Sum sum;
  sum.add({Atom{std::make_shared<Parts>(std::move(parts))}}, 1);
  return Formula(std::move(sum));
}

double Formula::Atom::evaluate(const SymbolValues& values) const {
  const auto& [name, function, arguments] = *parts;
  if (function != nullptr) {
    return function->evaluate(arguments[0].evaluate(values),
                              arguments.size() > 1 ? arguments[1].evaluate(values) : 0);
  }
  const auto found = values.find(name);
  if (found == values.end()) refuse("the size {} is unknown", name);
  return found->second;
}

Formula::Formula(Sum sum) {
  if (sum.terms.empty()) return;
  if (const auto& [product, coefficient] = *sum.terms.begin(); product.empty()) {
    constant_ = coefficient;
  } else {
    sum_ = std::make_shared<Sum>(std::move(sum));
  }
}

Formula::Sum Formula::as_sum() const {
  Sum sum = sum_ ? *sum_ : Sum{};
  spend(sum.work);
  if (constant_ != 0) sum.add({}, constant_);
  return sum;
}

Formula Formula::symbol(std::string name) {
  // Any other name could be the text of another atom.
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 || name == "inf" ||
      name == "nan" || !std::ranges::all_of(name, is_letter))
    refuse("'{:.40}' is no name for a size", name);
  return Atom::alone({std::move(name)});
}

Formula Formula::apply(std::string_view function, std::vector<Formula> arguments) {
  const auto* found = std::ranges::find(kFunctions, function, &Operator::name);
  if (found == std::end(kFunctions) || found->arguments != arguments.size())
    refuse("the function {:.40} of {} sizes is unknown", function, arguments.size());
  const Formula &first = arguments.front(), &last = arguments.back();
  if (const auto a = first.constant(), b = last.constant(); a && b) return found->evaluate(*a, *b);
  if (function == "//" && last == 1) return first;

  std::vector<std::string> parts;
  for (const Formula& argument : arguments) {
    const std::string text = argument.text();
    const bool is_sum = argument.sum_ && argument.sum_->terms.size() > 1;
    const bool is_product = !parts.empty() && text.find('*') != std::string::npos;
    parts.push_back(found->is_infix && (is_sum || is_product) ? "(" + text + ")" : text);
  }
  std::string text = found->is_infix ? str("({} {} {})", parts[0], function, parts[1])
                                     : str("{}({})", function, join(parts, ", "));
  return Atom::alone({std::move(text), found, std::move(arguments)});
}

std::string Formula::text() const {
  if (!sum_) return str("{:.17g}", constant_);
  spend(sum_->work);
  std::string text;
  for (const auto& [product, coefficient] : sum_->terms) {
    std::vector<std::string> factors;
    if (product.empty() || std::abs(coefficient) != 1)
      factors.push_back(str("{:.17g}", std::abs(coefficient)));
    for (const Atom& atom : product) factors.push_back(atom.text());
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += '-';
    text += join(factors, "*");
  }
  return text;
}

int64_t Formula::fixed() const {
  if (sum_ || constant_ != std::floor(constant_) || std::abs(constant_) > 0x1p53)
    refuse("expected a fixed size, found {:.80}", text());
  return static_cast<int64_t>(constant_);
}

std::set<std::string> Formula::symbols() const {
  std::set<std::string> names;
  if (!sum_) return names;
  spend(sum_->work);
  for (const auto& [product, coefficient] : sum_->terms) {
    for (const Atom& atom : product) {
      if (atom.parts->function == nullptr) names.insert(atom.text());
      for (const Formula& argument : atom.parts->arguments) names.merge(argument.symbols());
    }
  }
  return names;
}

double Formula::evaluate(const SymbolValues& values) const {
  if (!sum_) return constant_;
  double sum = 0;
  for (const auto& [product, coefficient] : sum_->terms) {
    double term = coefficient;
    for (const Atom& atom : product) term *= atom.evaluate(values);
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
  if (divisor == 0) return std::nullopt;
  const Sum its = divisor.as_sum();
  const auto& [its_product, its_coefficient] = *its.terms.begin();
  Formula quotient;
  for (Formula rest = *this; rest != 0;) {
    const Sum left = rest.as_sum();
    const auto& [product, coefficient] = *left.terms.begin();
    if (!std::ranges::includes(product, its_product) || std::fmod(coefficient, its_coefficient) != 0)
      return std::nullopt;
    Sum::Product others;
    std::ranges::set_difference(product, its_product, std::back_inserter(others));
    Sum sum;
    sum.add(std::move(others), coefficient / its_coefficient);
    const Formula term(std::move(sum));
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}

Formula Formula::plus(const Formula& other) const {
  if (!sum_ && !other.sum_) return constant_ + other.constant_;
  if (*this == 0 || other == 0) return sum_ ? *this : other;
  Sum sum = as_sum();
  const Sum more = other.as_sum();
  for (const auto& [product, coefficient] : more.terms) sum.add(product, coefficient);
  return Formula(std::move(sum));
}

Formula Formula::times(const Formula& other) const {
  if (*this == 0 || other == 0) return 0;
  if (!sum_ && !other.sum_) return constant_ * other.constant_;
  if (*this == 1 || other == 1) return sum_ ? *this : other;
  const Sum a = as_sum(), b = other.as_sum();
  Sum sum;
  for (const auto& [left, left_coefficient] : a.terms) {
    for (const auto& [right, right_coefficient] : b.terms) {
      check_length(left.size() + right.size(), kMostFactors, "factors");
      Sum::Product product;
      std::ranges::merge(left, right, std::back_inserter(product));
      sum.add(std::move(product), left_coefficient * right_coefficient);
    }
  }
  return Formula(std::move(sum));
}

bool Formula::operator==(const Formula& other) const {
  if (sum_ == other.sum_) return constant_ == other.constant_;
  if (!sum_ || !other.sum_ || sum_->work != other.sum_->work) return false;
  spend(sum_->work);
  return sum_->terms == other.sum_->terms;
}

FormulaBudget::FormulaBudget() : outer_(std::exchange(work_left, kMostWork)) {}
FormulaBudget::~FormulaBudget() { work_left = outer_; }

Formula product(std::span<const Formula> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Formula(1), std::multiplies());
}

bool may_equal(const Sizes& a, const Sizes& b) {
  return std::ranges::equal(a, b, [](const Formula& x, const Formula& y) { return may_equal(x, y); });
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
