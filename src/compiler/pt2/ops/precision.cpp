#include "compiler/pt2/ops/precision.h"

#include <cmath>

#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/functions.h"

namespace ingot::pt2 {
namespace {

using enum ElementType;

constexpr double kLargestWhole = 0x1p24;

void require_whole_digits(const Array& x) {
  if (!x.is_real() && x.bounds().is_within({-kLargestWhole, kLargestWhole})) return;
  require(binary(Arithmetic::kAnd, less(-kLargestWhole, x), less(x, kLargestWhole)),
          "an integer beyond 2^24 would lose digits in float32, which Ingot computes this in. Keep it an "
          "integer throughout, or use smaller numbers");
}

void require_no_overflow(const OpCall& call, const Array& result) {
  const bool is_pointwise =
      call.is_among("add sub rsub mul div reciprocal square pow float_power exp exp2 expm1 sinh cosh");
  if (!is_pointwise &&
      !call.is_among("sum mean prod cumsum var std norm linalg_vector_norm mm bmm matmul linear addmm dot"))
    return;
  Array is_sound = is_finite(result);
  for (const auto& [name, argument] : call.operation().arguments) {
    if (argument.kind == Argument::kNumber && argument.is_real) check_double(argument.number, "an argument");
    if (argument.kind != Argument::kTensor && !(is_pointwise && argument.kind == Argument::kNumber)) continue;
    const Array x = call.tensor(name);
    if (product(x.shape) == 0) return;
    // With these operands PyTorch's result need not be finite either.
    const Array excuses = is_pointwise ? binary(Arithmetic::kOr, logical_not(is_finite(x)), equal(x, 0))
                                       : reduce(Reduction::kMaximum,
                                                reshape(logical_not(is_finite(x)), {product(x.shape)}), {0});
    is_sound = binary(Arithmetic::kOr, is_sound, excuses);
  }
  require(binary(Arithmetic::kOr, is_sound, logical_not(equal(result, result))),
          "the result overflows float32, which Ingot computes float64 as. Scale the numbers");
}

}  // namespace

Array convert(const Array& x, ElementType type) {
  if (x.type == type) return x;
  const bool has_digits = !is_real(type) && type != kBool;
  if ((x.type == kF64 && has_digits) || (type == kF64 && !x.is_real())) require_whole_digits(x);
  // A model with weights of 16 bits converts only to match them, and is the more exact for not rounding.
  const bool rounds = (type == kF16 || type == kBF16) && (x.is_constant() || !x.graph->has_matrices_of(type));
  return cast(rounds ? math(type == kF16 ? MathFunction::kRoundToF16 : MathFunction::kRoundToBF16, x) : x,
              type);
}

void check_precision(const OpCall& call, const Array& result, ElementType type) {
  if (type == kF64) require_no_overflow(call, result);
  if (result.is_real() && !is_real(type) && type != kBool) require_whole_digits(result);
}

}  // namespace ingot::pt2
