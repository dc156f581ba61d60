// Ops that make a tensor from sizes and numbers.
#include <numbers>

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/ops/precision.h"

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

Results linspace(const OpCall& call) {
  const Formula count = call.size("steps");
  const Array start = as_real(call.tensor("start")), end = as_real(call.tensor("end"));
  const Array places = iota(call.graph(), count),
              last = scalar(call.graph(), larger(count - 1, 1), ElementType::kF32);
  // Each half counts from its own end, so that both ends are exact. The division comes last, so that whole
  // numbers are.
  return where(less(places * 2, last), start + places * (end - start) / last,
               end - (last - places) * (end - start) / last);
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

Results hann_window(const OpCall& call) {
  const Formula count = call.size("window_length"), period = call.flag("periodic", true) ? count : count - 1;
  if (count == 1) return filled(call.graph(), {1}, 1, call.type());
  const Array turns = iota(call.graph(), count) / scalar(call.graph(), period, ElementType::kF32);
  return math(MathFunction::kCos, turns * (2 * std::numbers::pi)) * -0.5 + 0.5;
}

constexpr Lowering kCreationOps[] = {
    {"zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided empty_permuted",
     [](const OpCall& call) { return full_of(call, "fill_value", 0); }},
    {"ones ones_like new_ones", [](const OpCall& call) { return full_of(call, "fill_value", 1); }},
    {"full full_like new_full", [](const OpCall& call) { return full_of(call, "fill_value"); }},
    {"fill", [](const OpCall& call) { return full_of(call, "value"); }},
    {"scalar_tensor", [](const OpCall& call) { return full_of(call, "s"); }},
    {"copy", [](const OpCall& call) { return full_of(call, "src"); }},
    {"arange", arange},
    {"linspace", linspace},
    {"eye", [](const OpCall& call) -> Results { return equal(diagonals(call.graph(), call.shape()), 0); }},
    {"tril triu", triangle},
    {"hann_window", hann_window},
    {"one_hot",
     [](const OpCall& call) -> Results {
       check_indices(call.self(), 0, call.result_size(-1));
       return equal(unsqueeze(call.self(), -1), iota(call.graph(), call.result_size(-1)));
     }},
};

}  // namespace

Lowerings creation_ops() { return kCreationOps; }

}  // namespace ingot::pt2
