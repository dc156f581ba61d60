// Elementwise work and reductions on arrays, which leave them in the order in which they lie. Operands
// broadcast, and an integer that meets a real becomes one. Integers wrap around at 64 bits if an
// operand is an int64, and otherwise at 32.
#pragma once

#include "compiler/pt2/arrays/array.h"
#include "ir/ops.h"

namespace ingot::pt2 {

using op::Activation;
using op::Arithmetic;
using op::MathFunction;
using op::Reduction;

// An array, or a number that takes the other operand's type unless it has a fraction.
struct Operand {
  Operand(Array given) : array(std::move(given)) {}
  Operand(double given) : number(given) {}

  Array array;
  double number = 0;
};

Array cast(Array x, ElementType type);
inline Array as_real(Array x) { return x.is_real() ? x : cast(std::move(x), ElementType::kF32); }

Array binary(Arithmetic arithmetic, const Operand& left, const Operand& right);
Array math(MathFunction function, Array x);
Array activate(Activation activation, Array x);
Array where(const Array& condition, const Operand& chosen, const Operand& otherwise);

Array operator+(const Operand& a, const Operand& b);
Array operator-(const Operand& a, const Operand& b);
Array operator*(const Operand& a, const Operand& b);
// Always of reals.
Array operator/(const Operand& a, const Operand& b);
Array less(const Operand& a, const Operand& b);
Array at_most(const Operand& a, const Operand& b);
Array equal(const Operand& a, const Operand& b);
Array maximum(const Operand& a, const Operand& b);
Array minimum(const Operand& a, const Operand& b);
inline Array clamp(const Array& x, const Operand& low, const Operand& high) {
  return minimum(maximum(x, low), high);
}
Array logical_not(const Array& x);

// Leaves the axes with a size of 1.
Array reduce(Reduction reduction, Array x, Shape axes);
// With `correction` fewer degrees of freedom.
Array variance(const Array& x, const Shape& axes, double correction = 0);
// The running sum, product, maximum or minimum.
Array cumulate(Array x, int64_t axis, Arithmetic arithmetic = Arithmetic::kAdd);
// x after a trip through the integers within `bounds`.
Array fake_quantize(const Array& x, const Array& scale, const Array& zero, Bounds bounds);
Array softmax(const Array& x, int64_t axis, const op::Softmax& options);

}  // namespace ingot::pt2
