// QR by Householder's reflections, with LAPACK's choice of signs.
#include "compiler/pt2/ops/numeric/solvers.h"

namespace ingot::pt2 {
namespace {

// R from the diagonal on, and below it each reflection's vector but for its leading 1.
struct Reflections {
  Array matrix;
  Array strengths;  // [..., 1, count]

  Array applied_once(const Array& x, const Array& step) const {
    const Array rows = row_places(matrix),
                vector = where(less(step, rows), column_at(matrix, step), equal(rows, step));
    return x - vector * column_at(strengths, step) * sum(vector * x, {-2});
  }

  // Q times x, or its transpose times x.
  Array applied(const Array& x, bool transposed = false) const {
    const Array last = whole_number(*x.graph, strengths.size(-1) - 1);
    return repeat_steps(strengths.size(-1), {x}, [&](A step, const Arrays& now) {
      return Arrays{applied_once(now[0], transposed ? step : last - step)};
    })[0];
  }
};

Reflections reflections_of(const Array& x) {
  const Formula steps = smaller(x.size(-2), x.size(-1));
  const Array strengths =
      filled(*x.graph, with_size(with_size(x.shape, -2, 1), -1, steps), 0, ElementType::kF32);
  const Arrays last = repeat_steps(steps, {x, strengths}, [](A step, const Arrays& now) -> Arrays {
    const Array &a = now[0], rows = row_places(a), columns = column_places(a), column = column_at(a, step),
                top = row_at(column, step);
    const Array rest = vector_norm(where(less(step, rows), column, 0), 2, {-2}), is_done = equal(rest, 0);
    const Array image = where(is_done, top, hypotenuse(top, rest) * where(less(top, 0), 1, -1));
    const Array packed = where(less(step, rows), column / where(is_done, 1, top - image),
                               where(equal(rows, step), image, column));
    const Reflections next{
        where(equal(columns, step), packed, a),
        where(equal(column_places(now[1]), step), where(is_done, 0, (image - top) / image), now[1])};
    return {where(less(step, columns), next.applied_once(a, step), next.matrix), next.strengths};
  });
  return {last[0], last[1]};
}

Reflections given_reflections(const OpCall& call) { return {call.self(), unsqueeze(call.other(), -2)}; }

Results qr(const OpCall& call) {
  const Reflections found = reflections_of(call.self());
  const Array r = upper_triangle(narrow(found.matrix, {-2, 0, call.result_size(-2, 1)}));
  if (call.text("mode") == "r") return Arrays{r, r};
  return Arrays{found.applied(identity_like(filled(call.graph(), call.shape(), 0, call.type()))), r};
}

Results times_q(const OpCall& call) {
  const Array x = call.tensor("input3");
  if (call.flag("left", true)) return given_reflections(call).applied(x, call.flag("transpose"));
  return swap_last_axes(given_reflections(call).applied(swap_last_axes(x), !call.flag("transpose")));
}

constexpr Lowering kReflectorOps[] = {
    {"qr linalg_qr", qr},
    {"geqrf", of<[](A x) {
       const Reflections found = reflections_of(x);
       return Arrays{found.matrix, found.strengths};
     }>},
    {"linalg_householder_product",
     of<[](C call) { return given_reflections(call).applied(identity_like(call.self())); }>},
    {"ormqr", times_q},
};

}  // namespace

Lowerings reflector_ops() { return kReflectorOps; }

}  // namespace ingot::pt2
