// Arithmetic, comparisons and activations. The importer converts each result to the type that the archive
// states.
#include <cmath>
#include <numbers>

#include <cfloat>

#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

using enum Activation;
using enum Arithmetic;
using enum MathFunction;

Array rounded(MathFunction function, const Array& x) { return x.is_real() ? math(function, x) : x; }
// The cosine of the angle whose sine is x.
Array other_leg(const Array& x) { return math(kSqrt, (1 - as_real(x)) * (1 + as_real(x))); }
// `size` is not negative, and is 0 if x is.
Array with_sign_of(const Array& x, const Array& size) {
  return size * where(equal(x, 0), x, 1 - less(x, 0) * 2);
}

Array scaled_other(const OpCall& call) { return like_result(call, "other") * like_result(call, "alpha", 1); }

// Beyond this, 1 is nothing beside a square, which may overflow.
constexpr double kHuge = 1e9;

Array area_sine(const Array& x) {
  const Array size = math(kAbs, x), square = size * size;
  const Array near = math(kLogOnePlus, size + square / (math(kSqrt, square + 1) + 1));
  return with_sign_of(x, where(less(kHuge, size), math(kLog, size) + std::numbers::ln2, near));
}

Array area_cosine(const Array& x) {
  const Array above = as_real(x) - 1,
              near = math(kLogOnePlus, above + math(kSqrt, above) * math(kSqrt, above + 2));
  return where(less(kHuge, above), math(kLog, x) + std::numbers::ln2, near);
}

// By the root of the exponential, which itself overflows a little before the result does.
Array hyperbolic(const Array& x, bool is_sine) {
  const Array size = math(kAbs, x), root = math(kExp, size * 0.5);
  const Array rising = is_sine ? where(less(size, 1), math(kExpMinusOne, size) * 0.5, root * 0.5 * root - 0.5)
                               : root * 0.5 * root;
  return is_sine ? with_sign_of(x, rising - math(kExpMinusOne, size * -1) * 0.5)
                 : rising + math(kExp, size * -1) * 0.5;
}

// Exact for powers of the base, since a model may round it down.
Array logarithm(const Array& x, double base) {
  const Array rough = math(kLog, x) / std::log(base), nearest = math(kRound, rough);
  return where(equal(binary(kPower, base, nearest), x), nearest, rough);
}

Array divisor(const Array& b) {
  if (b.bounds().least <= 0 && b.bounds().most >= 0)
    require(b, "divides an integer by zero. Check the inputs");
  return b;
}

Array remainder(const Array& a, const Array& b) {
  return binary(kRemainder, a, a.is_real() || b.is_real() ? b : divisor(b));
}

// With the sign of a.
Array truncated_remainder(const Array& a, const Array& b) {
  if (!a.is_real() && !b.is_real()) return a - binary(kDivide, a, divisor(b)) * b;
  return with_sign_of(a, binary(kRemainder, math(kAbs, a), math(kAbs, b)));
}

Array floor_quotient(const Array& a, const Array& b) {
  const Array signs_differ = binary(kXor, less(a, 0), less(b, 0));
  if (!a.is_real() && !b.is_real()) {
    Array quotient = binary(kDivide, a, divisor(b));
    if (a.bounds().least >= 0 && b.bounds().least >= 0) return quotient;
    return quotient - binary(kAnd, signs_differ, truth(remainder(a, b)));
  }
  // As Python does it, since a / b may round up to a whole number.
  const Array rest = truncated_remainder(a, b), plain = a / b;
  const Array quotient = math(kRound, (a - rest) / b) - binary(kAnd, signs_differ, truth(rest));
  return where(equal(b, 0), plain, where(equal(quotient, 0), plain * 0, quotient));
}

Array exponential_linear(const Array& x, double alpha, double scale, double input_scale) {
  return where(less(0, x), x, math(kExpMinusOne, x * input_scale) * alpha) * scale;
}

Array divide(const Array& a, const Array& b, std::string_view rounding) {
  if (rounding.empty()) return a / b;
  if (rounding != "trunc") return floor_quotient(a, b);
  return a.is_real() || b.is_real() ? math(kTruncate, a / b) : binary(kDivide, a, divisor(b));
}

Results division(const OpCall& call) {
  const std::string rounding = call.text("rounding_mode");
  if (rounding.empty() && !is_real(call.type()))
    refuse(
        "is said to give integers, a fault of older PyTorch. Call .float() before dividing, or update "
        "PyTorch");
  const auto [a, b] = operands_of(call);
  return divide(a, b, rounding);
}

Results power(const OpCall& call) {
  constexpr int kMostProducts = 4;
  const Array base = like_result(call, "self"), exponent = call.other();
  const double known = exponent.uniform().value_or(NAN);
  if (known == 0.5) return math(kSqrt, base);
  if (known == -0.5) return math(kInverseSqrt, base);
  if (known == -1 && base.is_real()) return 1 / base;
  if (known >= 1 && known <= kMostProducts && known == std::floor(known)) {
    Array result = base;
    for (int count = 1; count < known; ++count) result = result * base;
    return expand(result, broadcast(base.shape, exponent.shape));
  }
  return binary(kPower, base, exponent);
}

// From the nearer end, so that both ends are exact.
Results interpolated(const OpCall& call) {
  const Array start = call.self(), end = call.other(), weight = as_real(call.tensor("weight"));
  return where(less(math(kAbs, weight), 0.5), start + (end - start) * weight,
               end - (end - start) * (1 - weight));
}

Results clamped(const OpCall& call) {
  Array x = call.self();
  if (x.is_real() && !call.has("max") && call.operation()["min"].kind == Argument::kNumber &&
      call.number("min") == 0)
    return activate(kRelu, x);
  if (call.has("min")) x = maximum(x, call.tensor("min"));
  return call.has("max") ? minimum(x, call.tensor("max")) : x;
}

Results nan_to_num(const OpCall& call) {
  const Array x = call.self();
  if (!x.is_real()) return x;
  const double largest = x.type == ElementType::kF16    ? 65504
                         : x.type == ElementType::kBF16 ? 0x1.fep127
                                                        : std::numeric_limits<float>::max();
  if (x.type == ElementType::kF64 && !(call.has("posinf") && call.has("neginf"))) {
    require(logical_not(equal(math(kAbs, x), kInfinite)),
            "the largest float64 overflows float32, which Ingot computes it as. Give posinf and neginf");
  }
  const Array below = where(equal(x, kInfinite), call.number("posinf", largest), x);
  const Array finite = where(equal(x, -kInfinite), call.number("neginf", -largest), below);
  return where(equal(x, x), finite, call.number("nan", 0));
}

Results gated_linear_unit(const OpCall& call) {
  const int64_t axis = call.integer("dim", -1);
  const Formula half = call.shape().at(Array::checked_axis(axis, call.self().rank()));
  return narrow(call.self(), {axis, 0, half}) * activate(kSigmoid, narrow(call.self(), {axis, half, half}));
}

Results prelu(const OpCall& call) {
  const Array x = call.self();
  Array slope = call.tensor("weight");
  if (call.name() == "prelu")
    slope =
        reshape(slope, x.rank() < 2 ? Sizes{} : with_size(Sizes(x.rank() - 1, 1), 0, product(slope.shape)));
  return where(less(0, x), x, x * slope);
}

Results softplus_op(const OpCall& call) {
  const Array x = call.self(), scaled = x * call.number("beta", 1);
  return where(less(call.number("threshold", 20), scaled), x, softplus(scaled) / call.number("beta", 1));
}

Results round_op(const OpCall& call) {
  const Array x = call.self();
  const double decimals = call.number("decimals", 0), scale = std::pow(10, std::abs(decimals));
  if (!x.is_real()) return x;
  return decimals < 0 ? math(kRound, x / scale) * scale : math(kRound, x * scale) / scale;
}

// The reciprocal tells the zeros apart.
Array has_minus(const Array& x) { return x.is_real() ? either(less(x, 0), less(1 / x, 0)) : less(x, 0); }

// In two steps, since the power alone may overflow.
Array times_power_of_two(const Array& x, const Array& exponent) {
  const Array half = floor(as_real(exponent) * 0.5);
  return x * pow(2, half) * pow(2, where(is_finite(half), exponent - half, half));
}

std::vector<Array> fraction_and_exponent(const Array& x) {
  const Array is_plain = both(is_finite(x), truth(x));
  const Array rough = where(is_plain, floor(log(absolute(x)) * std::numbers::log2e) + 1, 0);
  const Array size = absolute(times_power_of_two(x, rough * -1));
  const Array exponent = where(is_plain, rough + at_most(1, size) - less(size, 0.5), 0);
  return {times_power_of_two(x, exponent * -1), cast(exponent, ElementType::kI32)};
}

Results next_after(const OpCall& call) {
  if (call.type() != ElementType::kF32)
    refuse("steps through numbers that are not float32. Call .float() first");
  const Array goal = call.other(), x = call.self(), finite = clamp(x, -FLT_MAX, FLT_MAX),
              rises = less(x, goal);
  const std::vector<Array> parts = fraction_and_exponent(finite);
  // Below a power of two, the numbers lie twice as close.
  const Array exponent = where(equal(x, 0), -125, parts[1] - equal(parts[0], where(rises, -0.5, 0.5)));
  const Array step = times_power_of_two(where(rises, 1, -1), maximum(exponent, -125) - 24);
  return where(equal(x, goal), goal, where(is_nan(goal), goal, where(is_infinite(x), finite, x + step)));
}

Results is_close(const OpCall& call) {
  const Array a = call.self(), b = call.other(), gap = absolute(as_real(a) - b);
  const Array allowed = absolute(as_real(b)) * call.number("rtol", 1e-5) + call.number("atol", 1e-8);
  const Array close = either(equal(a, b), both(is_finite(gap), at_most(gap, allowed)));
  return call.flag("equal_nan") ? either(close, both(is_nan(a), is_nan(b))) : close;
}

Results shifted(const OpCall& call) {
  constexpr double kMostBits = 62;
  const Array x = cast(call.self(), call.type()), bits = cast(call.other(), ElementType::kI64);
  const bool is_left = call.name().find("left") != std::string_view::npos || call.name() == "__lshift__";
  if (const double known = bits.uniform().value_or(-1); known >= 0 && known <= kMostBits) {
    const Array factor = scalar(call.graph(), std::exp2(known), ElementType::kI64);
    return expand(is_left ? x * factor : floor_quotient(x, factor), call.shape());
  }
  if (is_left) return x * pow(2, bits);
  return where(both(at_most(0, bits), at_most(bits, kMostBits)),
               floor_quotient(x, pow(2, clamp(bits, 0, kMostBits))), 0 - less(x, 0));
}

Results hard_tanh(const OpCall& call) {
  const Array low = like_result(call, "min_val", -1), high = like_result(call, "max_val", 1);
  if (low.is_real() && low.uniform() == 0 && high.uniform() == 6) return activate(kRelu6, call.self());
  return clamp(call.self(), low, high);
}

Results shrunk(const OpCall& call) {
  const Array x = call.self();
  const double edge = call.number("lambd", 0.5);
  return call.name() == "softshrink" ? x - clamp(x, -edge, edge) : where(at_most(absolute(x), edge), 0, x);
}

Results random_leaky_relu(const OpCall& call) {
  if (call.flag("training")) refuse("is random. Call .eval() on the model before exporting it");
  const Array x = call.self();
  return where(less(0, x), x, x * ((call.number("lower", 1.0 / 8) + call.number("upper", 1.0 / 3)) / 2));
}

template <Arithmetic kArithmetic>
Results logical(const OpCall& call) {
  return binary(kArithmetic, truth(call.self()), truth(call.other()));
}

constexpr Lowering kPointwiseOps[] = {
    {"add", of<[](C call) { return call.self() + scaled_other(call); }>},
    {"sub subtract", of<[](C call) { return call.self() - scaled_other(call); }>},
    {"rsub",
     of<[](C call) { return call.other() - like_result(call, "self") * like_result(call, "alpha", 1); }>},
    {"mul multiply", of<kMultiply>},
    {"div divide true_divide", division},
    {"floor_divide", of<floor_quotient>},
    {"remainder", of<[](A a, A b) { return remainder(a, b); }>},
    {"fmod", of<truncated_remainder>},
    {"pow float_power", power},
    {"maximum", of<kMaximum>},
    {"minimum", of<kMinimum>},
    {"atan2", of<kAngle>},
    {"addcmul", of<[](C call) {
       return call.self() +
              like_result(call, "tensor1") * call.tensor("tensor2") * like_result(call, "value", 1);
     }>},
    {"addcdiv", of<[](C call) {
       return call.self() + call.other() / call.tensor("tensor2") * call.tensor("value", 1);
     }>},
    {"lerp", interpolated},
    {"clamp clip clamp_min clamp_max", clamped},

    {"fmax", of<[](A a, A b) { return where(is_nan(a), b, where(is_nan(b), a, maximum(a, b))); }>},
    {"fmin", of<[](A a, A b) { return where(is_nan(a), b, where(is_nan(b), a, minimum(a, b))); }>},
    {"hypot", of<hypotenuse>},
    {"copysign", of<[](A a, A b) { return math(kAbs, a) * where(has_minus(b), -1, 1); }>},
    {"signbit", of<has_minus>},
    {"heaviside", of<[](A a, A b) { return where(equal(a, 0), b, less(0, a)); }>},
    {"ldexp", of<[](A a, A b) { return times_power_of_two(as_real(a), b); }>},
    {"frexp", of<fraction_and_exponent>},
    {"nextafter", next_after},
    {"deg2rad", of<[](A x) { return x * (kPi / 180); }>},
    {"rad2deg", of<[](A x) { return x * (180 / kPi); }>},
    {"angle", of<[](A x) { return where(is_nan(x), x, where(less(x, 0), kPi, 0)); }>},
    {"neg negative", of<[](A x) { return x * -1; }>},
    {"abs", of<absolute>},
    {"sign sgn", of<[](A x) { return less(0, x) - less(x, 0); }>},
    {"square", of<[](A x) { return x * x; }>},
    {"reciprocal", of<[](A x) { return 1 / x; }>},
    {"sqrt", of<kSqrt>},
    {"rsqrt", of<kInverseSqrt>},
    {"exp", of<kExp>},
    {"exp2", of<[](A x) { return binary(kPower, 2, as_real(x)); }>},
    {"expm1", of<kExpMinusOne>},
    {"log", of<kLog>},
    {"log2", of<[](A x) { return logarithm(x, 2); }>},
    {"log10", of<[](A x) { return logarithm(x, 10); }>},
    {"log1p", of<kLogOnePlus>},
    {"sin", of<kSin>},
    {"cos", of<kCos>},
    {"tan", of<[](A x) { return math(kSin, x) / math(kCos, x); }>},
    {"asin", of<[](A x) { return binary(kAngle, x, other_leg(x)); }>},
    {"acos", of<[](A x) { return binary(kAngle, other_leg(x), x); }>},
    {"atan", of<[](A x) { return binary(kAngle, x, 1); }>},
    {"sinh", of<[](A x) { return hyperbolic(x, true); }>},
    {"cosh", of<[](A x) { return hyperbolic(x, false); }>},
    {"asinh", of<area_sine>},
    {"acosh", of<area_cosine>},
    {"atanh", of<[](A x) { return (math(kLogOnePlus, x) - math(kLogOnePlus, as_real(x) * -1)) * 0.5; }>},
    {"erf special_erf", of<kErf>},
    {"erfc", of<kErfc>},
    {"floor", of<[](A x) { return rounded(kFloor, x); }>},
    {"ceil", of<[](A x) { return x.is_real() ? math(kFloor, x * -1) * -1 : x; }>},
    {"trunc", of<[](A x) { return rounded(kTruncate, x); }>},
    {"frac", of<[](A x) { return x - rounded(kTruncate, x); }>},
    {"round", round_op},

    {"eq", of<kEqual>},
    {"ne", of<[](A a, A b) { return logical_not(equal(a, b)); }>},
    {"lt less", of<kLess>},
    {"le less_equal", of<kLessOrEqual>},
    {"gt greater", of<[](A a, A b) { return less(b, a); }>},
    {"ge greater_equal", of<[](A a, A b) { return at_most(b, a); }>},
    {"isnan", of<is_nan>},
    {"isinf", of<is_infinite>},
    {"isfinite", of<is_finite>},
    {"isposinf", of<[](A x) { return equal(x, kInfinite); }>},
    {"isneginf", of<[](A x) { return equal(x, -kInfinite); }>},
    {"isreal", of<[](A x) { return filled(*x.graph, x.shape, 1, ElementType::kBool); }>},
    {"isclose", is_close},
    {"nan_to_num", nan_to_num},
    {"logical_not", of<logical_not>},
    {"logical_and", logical<kAnd>},
    {"logical_or", logical<kOr>},
    {"logical_xor", logical<kXor>},
    {"bitwise_not", of<[](A x) { return x.type == ElementType::kBool ? logical_not(x) : -1 - x; }>},
    {"bitwise_and __and__", of<kAnd>},
    {"bitwise_or __or__", of<kOr>},
    {"bitwise_xor __xor__", of<kXor>},
    {"bitwise_left_shift bitwise_right_shift __lshift__ __rshift__", shifted},
    {"masked_fill",
     of<[](C call) { return where(call.tensor("mask"), like_result(call, "value"), call.self()); }>},

    {"relu", of<[](A x) { return x.is_real() ? activate(kRelu, x) : maximum(x, 0); }>},
    {"sigmoid", of<kSigmoid>},
    {"tanh", of<kTanh>},
    {"silu", of<kSilu>},
    {"gelu", of<[](C call) {
       return activate(call.text("approximate") == "tanh" ? kGeluTanh : kGelu, call.self());
     }>},
    {"relu6", of<[](A x) { return x.is_real() ? activate(kRelu6, x) : clamp(x, 0, 6); }>},
    {"hardtanh", hard_tanh},
    {"hardsigmoid", of<kHardSigmoid>},
    {"hardswish", of<kHardSwish>},
    {"hardshrink softshrink", shrunk},
    {"rrelu", random_leaky_relu},
    {"leaky_relu", of<[](C call) {
       return where(less(0, call.self()), call.self(), call.self() * call.number("negative_slope", 0.01));
     }>},
    {"prelu _prelu_kernel", prelu},
    {"elu", of<[](C call) {
       return exponential_linear(call.self(), call.number("alpha", 1), call.number("scale", 1),
                                 call.number("input_scale", 1));
     }>},
    {"celu", of<[](C call) {
       return exponential_linear(call.self(), call.number("alpha", 1), 1, 1 / call.number("alpha", 1));
     }>},
    {"selu", of<[](A x) { return exponential_linear(x, 1.6732632423543772, 1.0507009873554805, 1); }>},
    {"softplus", softplus_op},
    {"log_sigmoid log_sigmoid_forward", of<[](A x) { return softplus(x * -1) * -1; }>},
    {"mish", of<[](A x) { return x * activate(kTanh, softplus(x)); }>},
    {"threshold", of<[](C call) {
       return where(at_most(call.self(), like_result(call, "threshold")), like_result(call, "value"),
                    call.self());
     }>},
    {"glu", gated_linear_unit},
    {"native_dropout_backward", of<[](C call) { return call.self() * call.other() * call.number("scale"); }>},
};

}  // namespace

Lowerings pointwise_ops() { return kPointwiseOps; }

}  // namespace ingot::pt2
