// Arithmetic, comparisons and activations. The importer converts each result to the type that the archive
// states.
#include <cmath>
#include <numbers>

#include "compiler/pt2/arithmetic.h"
#include "compiler/pt2/lowerings.h"
#include "compiler/pt2/slicing.h"

namespace ingot::pt2 {
namespace {

using enum Activation;
using enum Arithmetic;
using enum MathFunction;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Array truth(const Array& x) { return cast(x, ElementType::kBool); }
Array absolute(const Array& x) { return x.is_real() ? math(kAbs, x) : maximum(x, 0 - x); }
Array rounded(MathFunction function, const Array& x) { return x.is_real() ? math(function, x) : x; }
Array hard_sigmoid(const Array& x) { return clamp(x + 3, 0, 6) / 6; }
Array softplus(const Array& x) { return maximum(x, 0) + math(kLogOnePlus, math(kExp, math(kAbs, x) * -1)); }
Array arc_sine(const Array& x) { return binary(kAngle, x, math(kSqrt, (1 - x) * (1 + x))); }
Array scaled_other(const OpCall& call) { return call.other() * call.tensor("alpha", 1); }

Array exponential_linear(const Array& x, double alpha, double scale, double input_scale) {
  return where(less(0, x), x, math(kExpMinusOne, x * input_scale) * alpha) * scale;
}

Array divide(const Array& a, const Array& b, std::string_view rounding) {
  if (rounding.empty()) return a / b;
  const bool is_real = a.is_real() || b.is_real();
  if (rounding == "trunc") return is_real ? math(kTruncate, a / b) : binary(kDivide, a, b);
  return rounded(kRound, binary(kDivide, a - binary(kRemainder, a, b), b));
}

Results division(const OpCall& call) {
  const std::string rounding = call.text("rounding_mode");
  if (rounding.empty() && !is_real(call.type()))
    refuse(
        "is said to give integers, a fault of older PyTorch. Call .float() before dividing, or update "
        "PyTorch");
  return divide(call.self(), call.other(), rounding);
}

Array power(const Array& base, const Array& exponent) {
  constexpr int kMostProducts = 4;
  const double known = exponent.uniform().value_or(NAN);
  if (known == 0.5) return math(kSqrt, base);
  if (known == -0.5) return math(kInverseSqrt, base);
  if (known == -1) return 1 / base;
  if (known >= 1 && known <= kMostProducts && known == std::floor(known)) {
    Array result = base;
    for (int count = 1; count < known; ++count) result = result * base;
    return expand(result, broadcast(base.shape, exponent.shape));
  }
  const Array result = binary(kPower, base, exponent);
  return base.is_real() || exponent.is_real() ? result : math(kRound, result);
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
  const Array below = where(equal(x, kInfinity), call.number("posinf", largest), x);
  const Array finite = where(equal(x, -kInfinity), call.number("neginf", -largest), below);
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
  const double scale = std::pow(10, call.number("decimals", 0));
  return call.self().is_real() ? math(kRound, call.self() * scale) / scale : call.self();
}

// A row of the table, from a function of the first argument or of the first two.
template <auto kFunction>
Results of(const OpCall& call) {
  if constexpr (std::is_same_v<decltype(kFunction), Activation>) {
    return activate(kFunction, call.self());
  } else if constexpr (std::is_same_v<decltype(kFunction), MathFunction>) {
    return math(kFunction, call.self());
  } else if constexpr (std::is_same_v<decltype(kFunction), Arithmetic>) {
    return binary(kFunction, call.self(), call.other());
  } else if constexpr (std::is_invocable_v<decltype(kFunction), const OpCall&>) {
    return kFunction(call);
  } else if constexpr (std::is_invocable_v<decltype(kFunction), const Array&>) {
    return kFunction(call.self());
  } else {
    return kFunction(call.self(), call.other());
  }
}

using A = const Array&;
using C = const OpCall&;

constexpr Lowering kOps[] = {
    {"add", of<[](C call) { return call.self() + scaled_other(call); }>},
    {"sub subtract", of<[](C call) { return call.self() - scaled_other(call); }>},
    {"rsub", of<[](C call) { return call.other() - call.self() * call.tensor("alpha", 1); }>},
    {"mul multiply", of<kMultiply>},
    {"div divide true_divide", division},
    {"floor_divide", of<[](A a, A b) { return divide(a, b, "floor"); }>},
    {"remainder", of<kRemainder>},
    {"fmod",
     of<[](A a, A b) { return binary(kRemainder, absolute(a), absolute(b)) * (1 - less(a, 0) * 2); }>},
    {"pow float_power", of<power>},
    {"maximum", of<kMaximum>},
    {"minimum", of<kMinimum>},
    {"atan2", of<kAngle>},
    {"addcmul", of<[](C call) {
       return call.self() + call.other() * call.tensor("tensor2") * call.tensor("value", 1);
     }>},
    {"addcdiv", of<[](C call) {
       return call.self() + call.other() / call.tensor("tensor2") * call.tensor("value", 1);
     }>},
    {"lerp", of<[](C call) { return call.self() + (call.other() - call.self()) * call.tensor("weight"); }>},
    {"clamp clip clamp_min clamp_max", clamped},

    {"neg negative", of<[](A x) { return x * -1; }>},
    {"abs", of<absolute>},
    {"sign sgn", of<[](A x) { return less(0, x) - less(x, 0); }>},
    {"square", of<[](A x) { return x * x; }>},
    {"reciprocal", of<[](A x) { return 1 / x; }>},
    {"sqrt", of<kSqrt>},
    {"rsqrt", of<kInverseSqrt>},
    {"exp", of<kExp>},
    {"exp2", of<[](A x) { return binary(kPower, 2, x); }>},
    {"expm1", of<kExpMinusOne>},
    {"log", of<kLog>},
    {"log2", of<[](A x) { return math(kLog, x) / std::numbers::ln2; }>},
    {"log10", of<[](A x) { return math(kLog, x) / std::numbers::ln10; }>},
    {"log1p", of<kLogOnePlus>},
    {"sin", of<kSin>},
    {"cos", of<kCos>},
    {"tan", of<[](A x) { return math(kSin, x) / math(kCos, x); }>},
    {"asin", of<arc_sine>},
    {"acos", of<[](A x) { return std::numbers::pi / 2 - arc_sine(x); }>},
    {"atan", of<[](A x) { return binary(kAngle, x, 1); }>},
    {"sinh", of<[](A x) { return (math(kExpMinusOne, x) - math(kExpMinusOne, x * -1)) * 0.5; }>},
    {"cosh", of<[](A x) { return (math(kExp, x) + math(kExp, x * -1)) * 0.5; }>},
    {"asinh",
     of<[](A x) { return math(kLog, absolute(x) + math(kSqrt, x * x + 1)) * (1 - less(x, 0) * 2); }>},
    {"acosh", of<[](A x) { return math(kLog, x + math(kSqrt, (x - 1) * (x + 1))); }>},
    {"atanh", of<[](A x) { return (math(kLogOnePlus, x) - math(kLogOnePlus, x * -1)) * 0.5; }>},
    {"erf special_erf", of<kErf>},
    {"erfc", of<[](A x) { return 1 - math(kErf, x); }>},
    {"floor", of<[](A x) { return rounded(kFloor, x); }>},
    {"ceil", of<[](A x) { return rounded(kFloor, x * -1) * -1; }>},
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
    {"isinf", of<[](A x) { return equal(math(kAbs, x), kInfinity); }>},
    {"isfinite", of<[](A x) { return less(math(kAbs, x), kInfinity); }>},
    {"nan_to_num", nan_to_num},
    {"logical_not", of<logical_not>},
    {"logical_and", of<[](A a, A b) { return binary(kAnd, truth(a), truth(b)); }>},
    {"logical_or", of<[](A a, A b) { return binary(kOr, truth(a), truth(b)); }>},
    {"logical_xor", of<[](A a, A b) { return binary(kXor, truth(a), truth(b)); }>},
    {"bitwise_not", of<[](A x) { return x.type == ElementType::kBool ? logical_not(x) : -1 - x; }>},
    {"bitwise_and __and__", of<kAnd>},
    {"bitwise_or __or__", of<kOr>},
    {"bitwise_xor __xor__", of<kXor>},
    {"where",
     of<[](C call) { return where(call.tensor("condition"), call.tensor("self"), call.tensor("other")); }>},
    {"masked_fill", of<[](C call) { return where(call.tensor("mask"), call.tensor("value"), call.self()); }>},

    {"relu", of<kRelu>},
    {"sigmoid", of<kSigmoid>},
    {"tanh", of<kTanh>},
    {"silu", of<kSilu>},
    {"gelu", of<[](C call) {
       return activate(call.text("approximate") == "tanh" ? kGeluTanh : kGelu, call.self());
     }>},
    {"relu6", of<[](A x) { return clamp(x, 0, 6); }>},
    {"hardtanh",
     of<[](C call) { return clamp(call.self(), call.tensor("min_val", -1), call.tensor("max_val", 1)); }>},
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
    {"threshold",
     of<[](C call) { return where(at_most(call.self(), call.other()), call.tensor("value"), call.self()); }>},
    {"glu", gated_linear_unit},
};

}  // namespace

Lowerings pointwise_ops() { return kOps; }

}  // namespace ingot::pt2
