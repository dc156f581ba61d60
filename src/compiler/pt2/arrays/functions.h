// Shorthands that lowerings share.
#pragma once

#include <cmath>
#include <numbers>
#include <numeric>

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/slicing.h"

namespace ingot::pt2 {

inline constexpr double kInfinite = std::numeric_limits<double>::infinity();
inline constexpr double kPi = std::numbers::pi;

inline Array exp(const Array& x) { return math(MathFunction::kExp, x); }
inline Array log(const Array& x) { return math(MathFunction::kLog, x); }
inline Array log1p(const Array& x) { return math(MathFunction::kLogOnePlus, x); }
inline Array sqrt(const Array& x) { return math(MathFunction::kSqrt, x); }
inline Array sin(const Array& x) { return math(MathFunction::kSin, x); }
inline Array cos(const Array& x) { return math(MathFunction::kCos, x); }
inline Array floor(const Array& x) { return math(MathFunction::kFloor, x); }
inline Array round(const Array& x) { return math(MathFunction::kRound, x); }
inline Array pow(const Operand& x, const Operand& y) { return binary(Arithmetic::kPower, x, y); }
inline Array absolute(const Array& x) {
  return x.is_real() ? math(MathFunction::kAbs, x) : maximum(x, 0 - x);
}
inline Array softplus(const Array& x) { return maximum(x, 0) + log1p(exp(math(MathFunction::kAbs, x) * -1)); }
Array hypotenuse(const Array& a, const Array& b);
// log(exp(a) + exp(b))
Array log_add_exp(const Array& a, const Array& b);
// The product, which is 0 wherever x is, unless y is NaN.
Array times_logarithm(const Array& x, const Array& y, MathFunction logarithm = MathFunction::kLog);
// Keys' cubic, at a distance of up to 1 or from 1 to 2.
Array cubic_weight(const Array& distance, bool is_near, double sharpness = -0.75);
// The coefficients run from the constant up.
Array polynomial(const Array& x, const std::vector<double>& coefficients);

inline Array truth(const Array& x) { return cast(x, ElementType::kBool); }
inline Array both(const Array& a, const Array& b) { return binary(Arithmetic::kAnd, a, b); }
inline Array either(const Array& a, const Array& b) { return binary(Arithmetic::kOr, a, b); }
inline Array differ(const Operand& a, const Operand& b) { return logical_not(equal(a, b)); }
inline Array is_nan(const Array& x) { return differ(x, x); }
inline Array is_infinite(const Array& x) { return equal(math(MathFunction::kAbs, x), kInfinite); }
inline Array is_finite(const Array& x) { return less(math(MathFunction::kAbs, x), kInfinite); }

inline Array real_number(Graph& graph, const Formula& value) {
  return scalar(graph, value, ElementType::kF32);
}
// These are int32, whose arithmetic needs no second word.
inline Array whole_number(Graph& graph, const Formula& value) {
  return scalar(graph, value, ElementType::kI32);
}
inline Array as_int32(const Array& x) { return cast(x, ElementType::kI32); }
inline Array places(Graph& graph, const Formula& count, const Formula& start = 0, const Formula& step = 1) {
  return as_int32(iota(graph, count, start, step));
}
// Each element's place along an axis, shaped to broadcast against x.
Array places_along(const Array& x, int64_t axis);
// `count` numbers at even steps, with both ends exact.
Array evenly_spaced(const Array& start, const Array& end, const Formula& count);

inline Array flattened(const Array& x) { return reshape(x, {product(x.shape)}); }
// To PyTorch, a tensor without dimensions has the dimensions 0 and -1.
inline Array with_an_axis(const Array& x) { return x.rank() == 0 ? flattened(x) : x; }
// Joins the dimensions from `first` up to `end` into one.
Array joined_axes(const Array& x, int64_t first, int64_t end);
// A vector, shaped to broadcast along an axis of so many dimensions.
Array along_axis(const Array& vector, int64_t axis, int64_t rank);
Shape all_axes(const Array& x);
// Of the last two dimensions. It becomes the last.
Array diagonal_of(const Array& x, int64_t offset = 0);

// As reduce(), these leave the axes.
inline Array sum(const Array& x, const Shape& axes) { return reduce(Reduction::kSum, x, axes); }
inline Array mean(const Array& x, const Shape& axes) { return reduce(Reduction::kMean, x, axes); }
inline Array largest(const Array& x, const Shape& axes) { return reduce(Reduction::kMaximum, x, axes); }
inline Array smallest(const Array& x, const Shape& axes) { return reduce(Reduction::kMinimum, x, axes); }
// The first, as an int32.
Array place_of_largest(const Array& x, int64_t axis);
Array vector_norm(const Array& x, double order, const Shape& axes);
// Scales down what has a larger norm than `most`.
Array within_norm(const Array& x, double order, const Shape& axes, double most);
// Without dimensions.
inline Array total(const Array& x) { return reshape(sum(flattened(x), {0}), {}); }

// The places of the first `count` along the last axis. Equals keep their order, and NaN is the largest.
Array order_of(const Array& x, const Formula& count, bool largest_first = false);
inline Array sorted_along_rows(const Array& x) { return take_along(x, -1, order_of(x, x.size(-1))); }
// As torch.searchsorted, for rows and values whose other dimensions agree.
Array search_sorted(const Array& rows, const Array& values, bool after_equals);
// The places at which a vector is true, as int32. `said` is what the archive calls their count.
Array true_places(const Array& mask, const std::optional<Formula>& said = {});
// The first `count` of them, and then `filler`.
Array first_true_places(const Array& mask, const Formula& count, double filler);

}  // namespace ingot::pt2
