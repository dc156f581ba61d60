// Arithmetic, comparisons and activations. The importer converts each result to the type that the archive
// states.
#include <cmath>
#include <numbers>

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/slicing.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/ops/precision.h"

namespace ingot::pt2 {
namespace {

using enum Activation;
using enum Arithmetic;
using enum MathFunction;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

Array truth(const Array& x) { return cast(x, ElementType::kBool); }
Array absolute(const Array& x) { return x.is_real() ? math(kAbs, x) : maximum(x, 0 - x); }
Array rounded(MathFunction function, const Array& x) { return x.is_real() ? math(function, x) : x; }
Array hard_sigmoid(const Array& x) { return clamp(x + 3, 0, 6) / 6; }
Array softplus(const Array& x) { return maximum(x, 0) + math(kLogOnePlus, math(kExp, math(kAbs, x) * -1)); }
// The cosine of the angle whose sine is x.
Array other_leg(const Array& x) { return math(kSqrt, (1 - as_real(x)) * (1 + as_real(x))); }
// `size` is not negative, and is 0 if x is.
Array with_sign_of(const Array& x, const Array& size) {
  return size * where(equal(x, 0), x, 1 - less(x, 0) * 2);
}

// The first two arguments. As in PyTorch, a number or a tensor without dimensions takes the type of the
// other, if that is of its kind. For reals this matters only where they are compared.
std::pair<Array, Array> operands_of(const OpCall& call) {
  Array a = call.self(), b = call.other();
  const auto priority = [&](size_t index, const Array& x) {
    return x.type == ElementType::kBool                                         ? -1
           : call.operation().arguments[index].second.kind != Argument::kTensor ? 0
           : x.rank() == 0                                                      ? 1
                                                                                : 2;
  };
  const int first = priority(0, a), second = priority(1, b);
  if (is_real(call.type()) || a.is_real() != b.is_real() || first == second || std::min(first, second) < 0)
    return {a, b};
  return first > second ? std::pair(a, convert(b, a.type)) : std::pair(convert(a, b.type), b);
}

// An argument in the type of the result, so that integers neither wrap early nor become reals.
Array like_result(const OpCall& call, std::string_view name, double otherwise = 0) {
  const Array x = call.tensor(name, otherwise);
  return is_real(call.type()) ? as_real(x) : cast(x, call.type());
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
    require(logical_not(equal(math(kAbs, x), kUnbounded)),
            "the largest float64 overflows float32, which Ingot computes it as. Give posinf and neginf");
  }
  const Array below = where(equal(x, kUnbounded), call.number("posinf", largest), x);
  const Array finite = where(equal(x, -kUnbounded), call.number("neginf", -largest), below);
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

template <Arithmetic kArithmetic>
Results logical(const OpCall& call) {
  return binary(kArithmetic, truth(call.self()), truth(call.other()));
}

// A row of the table, from a function of the first argument or of the first two.
template <auto kFunction>
Results of(const OpCall& call) {
  if constexpr (std::is_same_v<decltype(kFunction), Activation>) {
    return activate(kFunction, call.self());
  } else if constexpr (std::is_same_v<decltype(kFunction), MathFunction>) {
    return math(kFunction, call.self());
  } else if constexpr (std::is_same_v<decltype(kFunction), Arithmetic>) {
    const auto [a, b] = operands_of(call);
    return binary(kFunction, a, b);
  } else if constexpr (std::is_invocable_v<decltype(kFunction), const OpCall&>) {
    return kFunction(call);
  } else if constexpr (std::is_invocable_v<decltype(kFunction), const Array&>) {
    return kFunction(call.self());
  } else {
    const auto [a, b] = operands_of(call);
    return kFunction(a, b);
  }
}

using A = const Array&;
using C = const OpCall&;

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
    {"isnan", of<[](A x) { return logical_not(equal(x, x)); }>},
    {"isinf", of<[](A x) { return equal(math(kAbs, x), kUnbounded); }>},
    {"isfinite", of<[](A x) { return less(math(kAbs, x), kUnbounded); }>},
    {"nan_to_num", nan_to_num},
    {"logical_not", of<logical_not>},
    {"logical_and", logical<kAnd>},
    {"logical_or", logical<kOr>},
    {"logical_xor", logical<kXor>},
    {"bitwise_not", of<[](A x) { return x.type == ElementType::kBool ? logical_not(x) : -1 - x; }>},
    {"bitwise_and __and__", of<kAnd>},
    {"bitwise_or __or__", of<kOr>},
    {"bitwise_xor __xor__", of<kXor>},
    {"where",
     of<[](C call) { return where(call.tensor("condition"), call.tensor("self"), call.tensor("other")); }>},
    {"masked_fill",
     of<[](C call) { return where(call.tensor("mask"), like_result(call, "value"), call.self()); }>},

    {"relu", of<[](A x) { return x.is_real() ? activate(kRelu, x) : maximum(x, 0); }>},
    {"sigmoid", of<kSigmoid>},
    {"tanh", of<kTanh>},
    {"silu", of<kSilu>},
    {"gelu", of<[](C call) {
       return activate(call.text("approximate") == "tanh" ? kGeluTanh : kGelu, call.self());
     }>},
    {"relu6", of<[](A x) { return clamp(x, 0, 6); }>},
    {"hardtanh", of<[](C call) {
       return clamp(call.self(), like_result(call, "min_val", -1), like_result(call, "max_val", 1));
     }>},
    {"hardsigmoid", of<hard_sigmoid>},
    {"hardswish", of<[](A x) { return x * hard_sigmoid(x); }>},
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
};

}  // namespace

Lowerings pointwise_ops() { return kPointwiseOps; }

}  // namespace ingot::pt2
