// Products of vectors and matrices.
#include "base/strings.h"
#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/ops/attention.h"
#include "compiler/pt2/ops/lowerings.h"

namespace ingot::pt2 {
namespace {

Results add_product(const OpCall& call) {
  const auto& arguments = call.operation().arguments;
  if (arguments.size() < 3) refuse("expected three tensors");
  const Array result = matmul(call.other(), call.tensor(arguments[2].first)) * call.tensor("alpha", 1);
  return call.number("beta", 1) == 0 ? result : result + call.self() * call.tensor("beta", 1);
}

// An operand of einsum, with a letter for each dimension.
struct Term {
  Array array;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  int64_t axis(char letter) const {
    if (!has(letter)) refuse("asks for a letter that no operand has");
    return static_cast<int64_t>(letters.find(letter));
  }
  Sizes sizes(std::string_view wanted) const {
    Sizes found;
    for (const char letter : wanted) found.push_back(array.size(axis(letter)));
    return found;
  }
  Array in_order(std::string_view wanted) const {
    Shape order;
    for (const char letter : wanted) order.push_back(axis(letter));
    return permute(array, order);
  }
};

// The dimensions that "..." stands for get the digits, counted from the right.
std::string spelled_out(std::string_view letters, int64_t count) {
  constexpr std::string_view kDigits = "9876543210";
  std::string text(letters);
  if (const size_t at = text.find("..."); at != std::string::npos)
    text.replace(at, 3, kDigits.substr(kDigits.size() - std::clamp<int64_t>(count, 0, kDigits.size())));
  return text;
}

Term summed_but_for(Term term, std::string_view kept) {
  for (auto axis = std::ssize(term.letters); axis-- > 0;) {
    if (kept.find(term.letters[axis]) != std::string_view::npos) continue;
    term.array = squeeze(reduce(Reduction::kSum, term.array, {axis}), axis);
    term.letters.erase(axis, 1);
  }
  return term;
}

Term contract(Term a, Term b, const std::string& kept) {
  a = summed_but_for(a, kept + b.letters);
  b = summed_but_for(b, kept + a.letters);
  std::string batch, rows, inner, columns;
  for (const char letter : a.letters)
    (!b.has(letter) ? rows : kept.find(letter) != std::string::npos ? batch : inner) += letter;
  for (const char letter : b.letters) {
    if (!a.has(letter)) columns += letter;
  }
  const auto as_matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    Sizes shape = term.sizes(batch);
    shape.insert(shape.end(), {product(term.sizes(down)), product(term.sizes(across))});
    return reshape(term.in_order(batch + down + across), shape);
  };
  const Array left = as_matrices(a, rows, inner), right = as_matrices(b, inner, columns);
  const Array result = inner.empty() ? left * right : matmul(left, right);
  Sizes shape = batch_of(result);
  for (const Sizes& more : {a.sizes(rows), b.sizes(columns)})
    shape.insert(shape.end(), more.begin(), more.end());
  return {reshape(result, shape), batch + rows + columns};
}

Results einsum(const OpCall& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  const std::vector<std::string_view> given = split(left, ',');
  const std::vector<Array> arrays = call.tensors("tensors");
  if (given.size() != arrays.size()) refuse("expected {} tensors", given.size());
  std::vector<Term> terms;
  for (const Array& array : arrays) {
    const std::string_view letters = given[terms.size()];
    const Term& term =
        terms.emplace_back(Term{array, spelled_out(letters, array.rank() + 3 - std::ssize(letters))});
    if (std::ssize(std::set(term.letters.begin(), term.letters.end())) != array.rank() ||
        std::ssize(term.letters) != array.rank())
      refuse("repeats a letter in '{:.40}'. Take the diagonal first", letters);
  }
  std::string output = arrow != std::string::npos ? equation.substr(arrow + 2) : "...";
  for (char letter = 'A'; letter <= 'z' && arrow == std::string::npos; ++letter) {
    if (std::ranges::count(left, letter) == 1) output += letter;
  }
  output = spelled_out(output, std::ssize(call.shape()) + 3 - std::ssize(output));
  Term result = terms[0];
  for (size_t index = 1; index < terms.size(); ++index) {
    std::string kept = output;
    for (const Term& later : std::span(terms).subspan(index + 1)) kept += later.letters;
    result = contract(result, terms[index], kept);
  }
  return summed_but_for(result, output).in_order(output);
}

constexpr Lowering kMatrixOps[] = {
    {"linear",
     [](const OpCall& call) -> Results {
       return linear(call.self(), call.tensor("weight"), call.optional_tensor("bias"));
     }},
    {"matmul mm bmm mv dot",
     [](const OpCall& call) -> Results { return matmul_or_attend(call.self(), call.other()); }},
    {"addmm baddbmm addmv", add_product},
    {"outer", [](const OpCall& call) -> Results { return unsqueeze(call.self(), 1) * call.other(); }},
    {"einsum", einsum},
};

}  // namespace

Lowerings matrix_ops() { return kMatrixOps; }

}  // namespace ingot::pt2
