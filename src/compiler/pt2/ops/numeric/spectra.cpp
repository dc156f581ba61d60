// Singular values and the eigenvalues of symmetric matrices, by Jacobi's rotations. The vectors are left out,
// since their signs would not be LAPACK's.
#include "compiler/pt2/ops/numeric/spectra.h"

#include <cfloat>

#include "compiler/pt2/ops/numeric/solvers.h"

namespace ingot::pt2 {
namespace {

// In falling order. Rotations make the rows orthogonal, which leaves their lengths as the values.
Array singular_values(const Array& x) {
  Graph& graph = *x.graph;
  const int64_t height = fixed(x.size(-2), "the size of the matrix"),
                width = fixed(x.size(-1), "the size of the matrix");
  const int64_t count = std::min(height, width), pairs = (count + 1) / 2,
                sweeps = 6 + std::bit_width<uint64_t>(count);
  // Scaled, so that no square overflows.
  const Array size = maximum(largest(absolute(x), {-2, -1}), FLT_MIN);
  const Array rows = pad((height <= width ? x : swap_last_axes(x)) / size, -2, 0, count % 2);
  // As in a tournament: the first row stays, and the others move round a ring, so that each meets all.
  const Array seats = places(graph, 2 * pairs);
  const Array next = where(equal(seats, 0), 0,
                           where(equal(seats, 1), static_cast<double>(pairs),
                                 where(less(seats, static_cast<double>(pairs)), seats - 1,
                                       where(less(seats, static_cast<double>(2 * pairs - 1)), seats + 1,
                                             whole_number(graph, std::max<int64_t>(pairs - 1, 1))))));
  const Array last = repeat_steps(sweeps * (2 * pairs - 1), {rows}, [&](A /*step*/, const Arrays& now) {
    const Array a = narrow(now[0], {-2, 0, pairs}), b = narrow(now[0], {-2, pairs, pairs});
    const Array overlap = sum(a * b, {-1}) * 2, gap = sum(b * b, {-1}) - sum(a * a, {-1});
    const Array tangent =
        where(equal(overlap, 0), 0, overlap / (gap + hypotenuse(gap, overlap) * where(less(gap, 0), -1, 1)));
    const Array cosine = 1 / sqrt(tangent * tangent + 1);
    return Arrays{take(concat({(a - b * tangent) * cosine, (b + a * tangent) * cosine}, -2), -2, next)};
  })[0];
  const Array lengths = squeeze(vector_norm(last, 2, {-1}) * size, -1);
  return take_along(lengths, -1, order_of(lengths, count, true));
}

// Shifted until none is negative, they are its singular values.
Results symmetric_eigenvalues(const OpCall& call) {
  const Array x = call.text("UPLO", "L") == "U" ? call.self() : swap_last_axes(call.self());
  const Array whole = where(at_most(row_places(x), column_places(x)), x, swap_last_axes(x));
  const Array shift = largest(sum(absolute(whole), {-1}), {-2});
  return flip(singular_values(whole + identity_like(x) * shift), -1) - squeeze(shift, -1);
}

Results condition_number(const OpCall& call) {
  const Array x = call.self();
  if (product(x.shape) == 0) return filled(call.graph(), call.shape(), 0, call.type());
  if (const double order = call.text("p").empty() ? call.number("p", 2) : 0; std::abs(order) == 2) {
    const Array values = singular_values(x), ratio = largest(values, {-1}) / smallest(values, {-1});
    return order > 0 ? ratio : 1 / ratio;
  }
  const Array result = matrix_norm(call, x, {-2, -1}, "p") * matrix_norm(call, inverted(x), {-2, -1}, "p");
  return where(is_nan(result), kInfinite, result);
}

constexpr Lowering kSpectrumOps[] = {
    {"linalg_svdvals", of<singular_values>},
    {"linalg_eigvalsh", symmetric_eigenvalues},
    {"linalg_matrix_norm",
     of<[](C call) { return matrix_norm(call, call.self(), call.per_axis("dim", 2, {-2, -1}), "ord"); }>},
    {"linalg_cond", condition_number},
};

}  // namespace

Array matrix_norm(const OpCall& call, const Array& x, const Shape& axes, std::string_view order) {
  const std::string name = call.text(order, "fro");
  if (name == "fro" || product(x.shape) == 0) return vector_norm(x, 2, axes);
  const int64_t rows = Array::checked_axis(axes.at(0), x.rank()),
                columns = Array::checked_axis(axes.at(1), x.rank());
  const Array matrices = move_axis(move_axis(x, rows, -1), columns - (columns > rows ? 1 : 0), -1);
  if (name == "nuc") return sum(singular_values(matrices), {-1});
  const double number = call.number(order);
  const int64_t summed = std::isinf(number) ? -1 : -2;
  const Array sizes =
      std::abs(number) == 2 ? singular_values(matrices) : squeeze(sum(absolute(matrices), {summed}), summed);
  return number > 0 ? largest(sizes, {-1}) : smallest(sizes, {-1});
}

Lowerings spectrum_ops() { return kSpectrumOps; }

}  // namespace ingot::pt2
