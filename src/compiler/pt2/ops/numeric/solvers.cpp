// Elimination, a column at a step, and what rests on it. It suits the small matrices that models invert.
#include "compiler/pt2/ops/numeric/solvers.h"

#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/integers.h"

namespace ingot::pt2 {
namespace {

// Rows `step` and `other` change places. `other` is [..., 1, 1].
Array with_rows_swapped(const Array& x, const Array& step, const Array& other) {
  const Array rows = row_places(x);
  return take_along(x, -2,
                    expand(where(equal(rows, step), other, where(equal(rows, other), step, rows)), x.shape));
}

// As LAPACK keeps it: L below the diagonal, and U from there on.
struct Factored {
  Array matrix;
  Array pivots;  // [..., steps, 1], from 0

  // Row i of the product of L and U is this row of the original, as [..., rows, 1].
  Array order() const {
    return repeat_steps(pivots.size(-2), {expand(row_places(matrix), with_size(matrix.shape, -1, 1))},
                        [&](A step, const Arrays& now) {
                          return Arrays{with_rows_swapped(now[0], step, row_at(pivots, step))};
                        })[0];
  }
  // From 1, the first step whose pivot is 0; or else 0.
  Array failure() const {
    const Array is_zero = pad(equal(diagonal_of(matrix), 0), -1, 1, 0);
    return place_of_largest(is_zero, -1);
  }
};

Factored factored(const Array& x) {
  const Formula steps = x.size(-2) == x.size(-1) ? x.size(-1) : smaller(x.size(-2), x.size(-1));
  const Array pivots =
      filled(*x.graph, with_size(with_size(x.shape, -1, 1), -2, steps), 0, ElementType::kI32);
  const Arrays last = repeat_steps(steps, {x, pivots}, [](A step, const Arrays& now) -> Arrays {
    const Array rows = row_places(now[0]), columns = column_places(now[0]);
    const Array pivot = place_of_largest(where(less(rows, step), -1, absolute(column_at(now[0], step))), -2);
    const Array a = with_rows_swapped(now[0], step, pivot), top = row_at(a, step),
                corner = column_at(top, step);
    const Array factors = column_at(a, step) / where(equal(corner, 0), 1, corner);
    const Array below =
        where(less(step, columns), a - factors * top, where(equal(columns, step), factors, a));
    return {where(less(step, rows), below, a), where(equal(row_places(now[1]), step), pivot, now[1])};
  });
  return {last[0], last[1]};
}

// Reads only that triangle.
Array solve_triangle(const Array& a, const Array& b, bool is_upper, bool has_ones = false) {
  const Array last = whole_number(*a.graph, a.size(-1) - 1);
  return repeat_steps(
      a.size(-1), {expand_batch(b, broadcast(batch_of(a), batch_of(b)))}, [&](A count, const Arrays& now) {
        const Array step = is_upper ? last - count : count, rows = row_places(now[0]),
                    column = column_at(a, step);
        const Array found = has_ones ? row_at(now[0], step) : row_at(now[0], step) / row_at(column, step);
        const Array waits = is_upper ? less(rows, step) : less(step, rows);
        return Arrays{where(waits, now[0] - column * found, where(equal(rows, step), found, now[0]))};
      })[0];
}

Array solve_factored(const Factored& a, const Array& given, bool transposed = false) {
  const Array b = expand_batch(given, broadcast(batch_of(a.matrix), batch_of(given))),
              order = expand(a.order(), b.shape);
  if (!transposed)
    return solve_triangle(a.matrix, solve_triangle(a.matrix, take_along(b, -2, order), false, true), true);
  const Array turned = swap_last_axes(a.matrix);
  return put_along(b, -2, order, solve_triangle(turned, solve_triangle(turned, b, false), true, true));
}

// An op with _ex in its name may leave it to the model to look at the failure.
void require_success(const OpCall& call, const Array& failure,
                     const char* message = "a matrix is singular. Check the inputs") {
  if (call.flag("check_errors", !call.name().ends_with("_ex"))) require(equal(failure, 0), message);
}

Array solved(const OpCall& call, const Array& a, const Array& b) {
  const Factored parts = factored(a);
  require_success(call, parts.failure());
  return solve_factored(parts, b);
}

Results solve(const OpCall& call) {
  const Array a = call.self(), b = call.other();
  const bool is_vector = b.rank() == 1 || b.shape == squeeze(narrow(a, {-1, 0, 1}), -1).shape,
             is_left = call.flag("left", true);
  const Factored parts = factored(a);
  require_success(call, parts.failure());
  Array x = solve_factored(parts, is_vector ? unsqueeze(b, -1) : is_left ? b : swap_last_axes(b), !is_left);
  if (!is_left) x = swap_last_axes(x);
  if (call.name() == "_linalg_solve_ex") return Arrays{x, parts.matrix, parts.pivots + 1, parts.failure()};
  return Arrays{x, parts.failure()};
}

Results inverse(const OpCall& call) {
  return Arrays{solved(call, call.self(), identity_like(call.self())), factored(call.self()).failure()};
}

Results tensor_inverse(const OpCall& call) {
  const int64_t first = call.integer("ind", 2);
  const Array matrix = joined_axes(joined_axes(call.self(), first, call.self().rank()), 0, first);
  return solved(call, matrix, identity_like(matrix));
}

Results tensor_solve(const OpCall& call) {
  Shape order = all_axes(call.self());
  for (const int64_t given : call.integers("dims")) {
    const int64_t axis = Array::checked_axis(given, call.self().rank());
    std::erase(order, axis);
    order.push_back(axis);
  }
  const Formula size = product(call.shape());
  return solved(call, reshape(permute(call.self(), order), {size, size}), reshape(call.other(), {size, 1}));
}

Results determinant(const OpCall& call) {
  const Factored parts = factored(call.self());
  const Array swaps = squeeze(where(equal(parts.pivots, row_places(parts.pivots)), 1, -1), -1),
              factors = diagonal_of(parts.matrix) * swaps;
  const Array sign = reduce(Reduction::kProduct, as_real(less(0, factors)) - less(factors, 0), {-1}),
              size = sum(log(absolute(factors)), {-1});
  if (call.name() == "logdet") return size + log(where(equal(sign, 0), 1, sign));
  Arrays results = call.name().ends_with("slogdet") ? Arrays{sign, size}
                                                    : Arrays{reduce(Reduction::kProduct, factors, {-1})};
  results.insert(results.end(), {parts.matrix, parts.pivots + 1});
  return results;
}

Results lu_factor(const OpCall& call) {
  const Factored parts = factored(call.self());
  if (call.name() != "_lu_with_info") require_success(call, parts.failure());
  return Arrays{parts.matrix, parts.pivots + 1, parts.failure()};
}

Factored given_factors(const OpCall& call) {
  const Array matrix = call.tensor(call.has("LU") ? "LU" : "LU_data"),
              pivots = call.tensor(call.has("LU") ? "pivots" : "LU_pivots");
  check_indices(pivots, 1, matrix.size(-2) + 1);
  return {matrix, unsqueeze(pivots, -1) - 1};
}

// P, L and U.
Results lu_unpacked(const OpCall& call) {
  const Factored parts = call.name() == "linalg_lu" ? factored(call.self()) : given_factors(call);
  const Formula steps = parts.pivots.size(-2);
  const Array left = narrow(parts.matrix, {-1, 0, steps});
  return Arrays{equal(row_places(parts.matrix), swap_last_axes(parts.order())),
                where(less(column_places(left), row_places(left)), left, identity_like(left)),
                upper_triangle(narrow(parts.matrix, {-2, 0, steps}))};
}

Results lu_solve(const OpCall& call) {
  const Array b = call.tensor(call.has("B") ? "B" : "self");
  if (call.flag("left", true)) return solve_factored(given_factors(call), b, call.flag("adjoint"));
  return swap_last_axes(solve_factored(given_factors(call), swap_last_axes(b), !call.flag("adjoint")));
}

Results triangular_solve(const OpCall& call) {
  const bool is_old = call.name() == "triangular_solve", is_left = call.flag("left", true),
             turns = !is_left || call.flag("transpose");
  const Array a = is_old ? call.other() : call.self(), b = is_old ? call.self() : call.other();
  const Array x = solve_triangle(turns ? swap_last_axes(a) : a, is_left ? b : swap_last_axes(b),
                                 call.flag("upper", true) != turns, call.flag("unitriangular"));
  return Arrays{is_left ? x : swap_last_axes(x), expand_batch(a, batch_of(x))};
}

Results cholesky(const OpCall& call) {
  const Array x = call.flag("upper") ? swap_last_axes(call.self()) : call.self();
  const Array lower = repeat_steps(x.size(-1), {x}, [](A step, const Arrays& now) {
    const Array &a = now[0], column = column_at(a, step), scaled = column / sqrt(row_at(column, step));
    return Arrays{where(less(step, column_places(a)), a - scaled * swap_last_axes(scaled),
                        where(equal(column_places(a), step), scaled, a))};
  })[0];
  const Array failure = place_of_largest(pad(logical_not(less(0, diagonal_of(lower))), -1, 1, 0), -1);
  require_success(call, failure, "a matrix is not positive definite. Check the inputs");
  const Array upper = upper_triangle(swap_last_axes(lower));
  return Arrays{call.flag("upper") ? upper : swap_last_axes(upper), failure};
}

Results cholesky_solve(const OpCall& call) {
  const bool inverts = call.name() == "cholesky_inverse";
  const Array given = inverts ? call.self() : call.other(),
              lower = call.flag("upper") ? swap_last_axes(given) : given;
  return solve_triangle(swap_last_axes(lower),
                        solve_triangle(lower, inverts ? identity_like(given) : call.self(), false), true);
}

Results matrix_power(const OpCall& call) {
  const int64_t power = call.integer("n");
  Array factor = power < 0 ? solved(call, call.self(), identity_like(call.self())) : call.self();
  std::optional<Array> result;
  for (int64_t bits = std::abs(power); bits != 0; bits /= 2, factor = matmul(factor, factor)) {
    if (bits % 2 == 1) result = result ? matmul(*result, factor) : factor;
  }
  return result.value_or(identity_like(factor));
}

// Taylor's series for the matrix halved until it is small, and then as many squarings.
Results matrix_exponential(const OpCall& call) {
  constexpr int kTerms = 14, kMostHalvings = 128;
  const Array x = call.self(), one = identity_like(x), norm = largest(sum(absolute(x), {-2}), {-1});
  const Array halvings = saturated(clamp(log(norm) * std::numbers::log2e, 0, kMostHalvings)),
              small = x * pow(0.5, halvings);
  Array series = one;
  for (int term = kTerms; term > 0; --term) series = one + multiply_matrices(small, series) / term;
  return repeat_steps(read_number(largest(flattened(halvings), {0})), {series},
                      [&](A step, const Arrays& now) {
                        return Arrays{where(less(step, halvings), multiply_matrices(now[0], now[0]), now[0])};
                      })[0];
}

Results check_failure(const OpCall& call) {
  require(equal(call.self(), 0), "a matrix is singular, or not positive definite. Check the inputs");
  return Arrays{};
}

constexpr Lowering kSolverOps[] = {
    {"linalg_solve linalg_solve_ex _linalg_solve_ex", solve},
    {"linalg_inv linalg_inv_ex", inverse},
    {"linalg_tensorinv", tensor_inverse},
    {"linalg_tensorsolve", tensor_solve},
    {"linalg_det _linalg_det linalg_slogdet _linalg_slogdet logdet", determinant},
    {"linalg_lu_factor linalg_lu_factor_ex _lu_with_info", lu_factor},
    {"linalg_lu lu_unpack", lu_unpacked},
    {"linalg_lu_solve lu_solve", lu_solve},
    {"linalg_solve_triangular triangular_solve", triangular_solve},
    {"cholesky linalg_cholesky linalg_cholesky_ex", cholesky},
    {"cholesky_solve cholesky_inverse", cholesky_solve},
    {"linalg_matrix_power", matrix_power},
    {"matrix_exp", matrix_exponential},
    {"_linalg_check_errors", check_failure},
};

}  // namespace

Array inverted(const Array& x) { return solve_factored(factored(x), identity_like(x)); }

Lowerings solver_ops() { return kSolverOps; }

}  // namespace ingot::pt2
