// Orthogonal polynomials, by their recurrences. The host reads the highest degree that a call asks for.
#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

// P(k + 1), from x, k, P(k) and P(k - 1). P(0) is 1.
using Recurrence = Array (*)(A x, A k, A now, A before);

Array evaluated(const OpCall& call, const Array& x, const Operand& before_first, Recurrence next) {
  const Array degree = cast(call.other(), ElementType::kI32),
              ones = filled(call.graph(), call.shape(), 1, ElementType::kF32);
  const Formula steps = read_number(largest(pad(flattened(degree), 0, 1, 0), {0}));
  const Arrays last =
      repeat_steps(steps, {ones, ones * before_first}, [&](const Array& k, const Arrays& two) -> Arrays {
        return {where(less(k, degree), next(x, as_real(k), two[0], two[1]), two[0]), two[0]};
      });
  return where(less(degree, 0), 0, last[0]);
}

// The four kinds differ only in how they start.
Results chebyshev(const OpCall& call) {
  const Array x =
      call.name().starts_with("special_shifted") ? as_real(call.self()) * 2 - 1 : as_real(call.self());
  const char kind = call.name().back();
  const Operand before_first = kind == 't' ? Operand(x) : kind == 'u' ? 0 : kind == 'v' ? 1 : -1;
  return evaluated(call, x, before_first,
                   [](A at, A /*k*/, A now, A before) { return at * 2 * now - before; });
}

template <Recurrence kNext>
Results recurring(const OpCall& call) {
  return evaluated(call, as_real(call.self()), 0, kNext);
}

Array hermite(A x, A k, A now, A before) { return x * now - k * before; }
Array physicists_hermite(A x, A k, A now, A before) { return hermite(x, k, now, before) * 2; }
Array laguerre(A x, A k, A now, A before) { return ((k * 2 + (1 - x)) * now - k * before) / (k + 1); }
Array legendre(A x, A k, A now, A before) { return ((k * 2 + 1) * x * now - k * before) / (k + 1); }

constexpr Lowering kPolynomialOps[] = {
    {"special_chebyshev_polynomial_t special_chebyshev_polynomial_u special_chebyshev_polynomial_v "
     "special_chebyshev_polynomial_w special_shifted_chebyshev_polynomial_t "
     "special_shifted_chebyshev_polynomial_u "
     "special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w",
     chebyshev},
    {"special_hermite_polynomial_h", recurring<physicists_hermite>},
    {"special_hermite_polynomial_he", recurring<hermite>},
    {"special_laguerre_polynomial_l", recurring<laguerre>},
    {"special_legendre_polynomial_p", recurring<legendre>},
};

}  // namespace

Lowerings polynomial_ops() { return kPolynomialOps; }

}  // namespace ingot::pt2
