// Ops that make a tensor from sizes and numbers.
#include <numbers>

#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

Array number(const OpCall& call, std::string_view name, double otherwise) {
  const Argument& given = call.operation()[name];
  // A formula would drop an integer's last digits, or the sign of a zero.
  const bool is_exact = given.kind == Argument::kNumber && given.is_real == is_real(call.type());
  if (given.kind == Argument::kTensor || is_exact) return convert(call.tensor(name), call.type());
  return scalar(call.graph(), call.size(name, otherwise), call.type());
}

Results full_of(const OpCall& call, std::string_view name, double otherwise = 0) {
  return expand(number(call, name, otherwise), call.shape());
}

Results arange(const OpCall& call) {
  const Formula start = call.size("start", 0), step = call.size("step", 1);
  const Formula exact = Formula::apply("ceil", {Formula::apply("/", {call.size("end") - start, step})});
  const Formula count = call.known_size(0).value_or(larger(exact, 0));
  const auto whole_part = [](const Formula& x) { return x.constant() ? Formula::apply("trunc", {x}) : x; };
  if (!is_real(call.type())) return iota(call.graph(), count, whole_part(start), whole_part(step));
  const auto real = [&](const Formula& x) { return scalar(call.graph(), x, ElementType::kF32); };
  return iota(call.graph(), count) * real(step) + real(start);
}

Array linspace(const OpCall& call) {
  return evenly_spaced(as_real(call.tensor("start")), as_real(call.tensor("end")), call.size("steps"));
}

// Each element's column less its row.
Array diagonals(Graph& graph, const Sizes& shape) {
  if (shape.size() < 2) refuse("expected a matrix");
  return iota(graph, shape.back()) - unsqueeze(iota(graph, shape[shape.size() - 2]), 1);
}

Results triangle(const OpCall& call) {
  const Array x = call.self(), offsets = diagonals(call.graph(), x.shape);
  const Array edge = scalar(call.graph(), call.size("diagonal", 0), ElementType::kI64);
  return where(call.name() == "tril" ? at_most(offsets, edge) : at_most(edge, offsets), x, 0);
}

Results window_function(const OpCall& call) {
  const Formula count = call.size("window_length"), period = call.flag("periodic", true) ? count : count - 1;
  if (count == 1) return filled(call.graph(), {1}, 1, call.type());
  const Array turns = iota(call.graph(), count) / real_number(call.graph(), period),
              wave = cos(turns * (2 * kPi));
  if (call.name() == "bartlett_window") return 1 - absolute(turns * 2 - 1);
  if (call.name() == "blackman_window") return cos(turns * (4 * kPi)) * 0.08 - wave * 0.5 + 0.42;
  const bool is_hann = call.name() == "hann_window";
  return wave * -call.number("beta", is_hann ? 0.5 : 0.46) + call.number("alpha", is_hann ? 0.5 : 0.54);
}

Results triangle_places(const OpCall& call) {
  const Array offsets = diagonals(call.graph(), {call.size("row"), call.size("col")}),
              edge = call.tensor("offset", 0);
  const Array inside = call.name() == "tril_indices" ? at_most(offsets, edge) : at_most(edge, offsets);
  const Array found = unsqueeze(first_true_places(flattened(inside), call.result_size(1), 0), 0);
  const Array width = whole_number(call.graph(), call.size("col"));
  return concat({binary(Arithmetic::kDivide, found, width), binary(Arithmetic::kRemainder, found, width)}, 0);
}

// Makes matrices with the last dimension of x on a diagonal.
Array on_diagonal(const Array& x, int64_t offset) {
  const Array line = pad(x, -1, std::max<int64_t>(offset, 0), std::max<int64_t>(-offset, 0));
  return where(equal(diagonals(*x.graph, {line.size(-1), line.size(-1)}), static_cast<double>(offset)),
               unsqueeze(line, -2), 0);
}

Results diag(const OpCall& call) {
  const Array x = call.self();
  const int64_t offset = call.integer("diagonal", call.number("offset", 0));
  return call.name() == "diag" && x.rank() == 2 ? diagonal_of(x, offset) : on_diagonal(flattened(x), offset);
}

Results diag_embed(const OpCall& call) {
  const Array x = on_diagonal(call.self(), call.integer("offset", 0));
  const int64_t rows = Array::checked_axis(call.integer("dim1", -2), x.rank()),
                columns = Array::checked_axis(call.integer("dim2", -1), x.rank());
  return rows < columns ? move_axis(move_axis(x, -2, rows), -1, columns)
                        : move_axis(move_axis(x, -1, columns), -1, rows);
}

Results vandermonde(const OpCall& call) {
  const Array x = unsqueeze(call.self(), -1), powers = expand(x, call.shape());
  return cumulate(where(equal(places_along(powers, -1), 0), 1, powers), -1, Arithmetic::kMultiply);
}

constexpr Lowering kCreationOps[] = {
    {"zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided empty_permuted "
     "new_empty_strided",
     [](const OpCall& call) { return full_of(call, "fill_value", 0); }},
    {"ones ones_like new_ones", [](const OpCall& call) { return full_of(call, "fill_value", 1); }},
    {"full full_like new_full", [](const OpCall& call) { return full_of(call, "fill_value"); }},
    {"fill", [](const OpCall& call) { return full_of(call, "value"); }},
    {"scalar_tensor", [](const OpCall& call) { return full_of(call, "s"); }},
    {"copy", [](const OpCall& call) { return full_of(call, "src"); }},
    {"arange", arange},
    {"linspace", of<linspace>},
    {"logspace",
     of<[](C call) { return pow(real_number(call.graph(), call.number("base", 10)), linspace(call)); }>},
    {"eye", [](const OpCall& call) -> Results { return equal(diagonals(call.graph(), call.shape()), 0); }},
    {"tril triu", triangle},
    {"tril_indices triu_indices", triangle_places},
    {"diag diagflat", diag},
    {"diag_embed", diag_embed},
    {"linalg_vander", vandermonde},
    {"hann_window hamming_window blackman_window bartlett_window", window_function},
    {"one_hot",
     [](const OpCall& call) -> Results {
       check_indices(call.self(), 0, call.result_size(-1));
       return equal(unsqueeze(call.self(), -1), iota(call.graph(), call.result_size(-1)));
     }},
};

}  // namespace

Lowerings creation_ops() { return kCreationOps; }

}  // namespace ingot::pt2
