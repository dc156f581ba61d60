// Products of vectors and matrices.
#include "compiler/pt2/ops/matrices.h"

#include "base/strings.h"
#include "compiler/pt2/ops/attention.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

Results add_product(const OpCall& call) {
  const auto& arguments = call.operation().arguments;
  if (arguments.size() < 3) refuse("expected three tensors");
  const Array left = call.other(), right = call.tensor(arguments[2].first);
  Array result = call.name() == "addr" ? unsqueeze(left, 1) * right : matmul(left, right);
  if (call.name() == "addbmm") result = squeeze(sum(result, {0}), 0);
  result = result * call.tensor("alpha", 1);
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

// A letter that stands twice asks for the diagonal.
Term without_repeated_letters(Term term) {
  if (std::ssize(term.letters) != term.array.rank())
    refuse("expected {} letters for a tensor", term.array.rank());
  for (int64_t second = 0; second < term.array.rank(); ++second) {
    const char letter = term.letters[second];
    const int64_t first = term.axis(letter);
    if (first == second) continue;
    term.array = diagonal_of(move_axis(move_axis(term.array, second, -1), first, -1));
    term.letters.erase(second, 1).erase(first, 1) += letter;
    second = 0;
  }
  return term;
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
  for (const char letter : a.letters) {
    if (!b.has(letter) || kept.find(letter) != std::string::npos) continue;
    const Formula size = broadcast(a.sizes({&letter, 1}), b.sizes({&letter, 1}))[0];
    for (Term* term : {&a, &b})
      term->array = expand(term->array, with_size(term->array.shape, term->axis(letter), size));
  }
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

// Sums over each pair of axes. The others come in their order.
Array tensor_dot(const Array& a, const Array& b, const Shape& of_a, const Shape& of_b) {
  const auto lettered = [](const Array& x, char first, const Shape& summed, std::string& kept) {
    Term term{x, std::string(x.rank(), first)};
    std::iota(term.letters.begin(), term.letters.end(), first);
    kept += term.letters;
    for (size_t index = 0; index < summed.size(); ++index)
      term.letters[Array::checked_axis(summed[index], x.rank())] = static_cast<char>('0' + index);
    return term;
  };
  std::string kept;
  const Term left = lettered(a, 'a', of_a, kept), right = lettered(b, 'A', of_b, kept);
  return contract(left, right, kept).array;
}

Results bilinear(const OpCall& call) {
  const Array weight = call.tensor("weight"), second = call.other();
  Sizes apart = call.shape();
  apart.push_back(weight.size(2));
  const Array halfway = linear(call.self(), joined_axes(swap_last_axes(weight), 0, 2));
  const Array result = squeeze(sum(reshape(halfway, apart) * unsqueeze(second, -2), {-1}), -1);
  return call.has("bias") ? result + call.tensor("bias") : result;
}

Array kronecker(const Array& a, const Array& b) {
  Sizes left, right;
  for (int64_t axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    left.insert(left.end(), {-axis <= a.rank() ? a.size(axis) : 1, 1});
    right.insert(right.end(), {1, -axis <= b.rank() ? b.size(axis) : 1});
  }
  return reshape(a, left) * reshape(b, right);
}

Results cross_product(const OpCall& call) {
  const Sizes shape = call.shape();
  const auto first_of_three = static_cast<double>(std::ranges::find(shape, 3) - shape.begin());
  const int64_t axis = call.integer("dim", call.name() == "cross" ? first_of_three : -1);
  const auto ahead = [&](const Array& x, int count) {
    return take(expand(x, shape), axis, binary(Arithmetic::kRemainder, places(call.graph(), 3, count), 3));
  };
  return ahead(call.self(), 1) * ahead(call.other(), 2) - ahead(call.self(), 2) * ahead(call.other(), 1);
}

Results chain_of_products(const OpCall& call) {
  const std::vector<Array> factors = call.tensors(call.has("tensors") ? "tensors" : "matrices");
  Array result = factors.at(0);
  for (const Array& next : std::span(factors).subspan(1)) result = matmul(result, next);
  return result;
}

constexpr Lowering kMatrixOps[] = {
    {"linear",
     [](const OpCall& call) -> Results {
       return linear(call.self(), call.tensor("weight"), call.optional_tensor("bias"));
     }},
    {"matmul mm bmm mv dot vdot",
     [](const OpCall& call) -> Results { return matmul_or_attend(call.self(), call.other()); }},
    {"addmm baddbmm addbmm addmv addr", add_product},
    {"outer", [](const OpCall& call) -> Results { return unsqueeze(call.self(), 1) * call.other(); }},
    {"einsum", of<[](C call) { return einsum(call, call.tensors("tensors")); }>},
    {"tensordot", of<[](C call) {
       return tensor_dot(call.self(), call.other(), call.integers("dims_self"), call.integers("dims_other"));
     }>},
    {"inner",
     of<[](A a, A b) { return a.rank() == 0 || b.rank() == 0 ? a * b : tensor_dot(a, b, {-1}, {-1}); }>},
    {"linalg_vecdot", of<[](C call) { return sum(call.self() * call.other(), {call.integer("dim", -1)}); }>},
    {"linalg_multi_dot", chain_of_products},
    {"bilinear", bilinear},
    {"kron", of<kronecker>},
    {"cross linalg_cross", cross_product},
    {"trace", of<[](A x) { return total(diagonal_of(x)); }>},
};

}  // namespace

Array einsum(const OpCall& call, const std::vector<Array>& operands) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  const std::vector<std::string_view> given = split(left, ',');
  if (given.size() != operands.size()) refuse("expected {} tensors", given.size());
  std::vector<Term> terms;
  for (const Array& array : operands) {
    const std::string_view letters = given[terms.size()];
    terms.push_back(
        without_repeated_letters({array, spelled_out(letters, array.rank() + 3 - std::ssize(letters))}));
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

Lowerings matrix_ops() { return kMatrixOps; }

}  // namespace ingot::pt2
