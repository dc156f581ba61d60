#include <cmath>
#include <numbers>

#include "backends/reference/kernels.h"
#include "base/numeric.h"

namespace ingot::reference {
namespace {

using op::Arithmetic;

double combine_floats(Arithmetic arithmetic, double a, double b) {
  using enum Arithmetic;
  const bool either_is_nan = std::isnan(a) || std::isnan(b);
  const double rest = std::fmod(a, b);
  switch (arithmetic) {
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kDivide: return a / b;
    case kMaximum: return either_is_nan ? NAN : std::max(a, b);
    case kMinimum: return either_is_nan ? NAN : std::min(a, b);
    case kRemainder: return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    case kPower: return std::pow(a, b);
    case kAngle: return std::atan2(a, b);
    case kEqual: return a == b ? 1 : 0;
    case kLess: return a < b ? 1 : 0;
    default: return a <= b ? 1 : 0;
  }
}

int32_t combine_integers(Arithmetic arithmetic, int64_t a, int64_t b) {
  using enum Arithmetic;
  switch (arithmetic) {
    case kMultiply: return static_cast<int32_t>(a * b);
    case kDivide: return b == 0 ? 0 : static_cast<int32_t>(a / b);
    case kRemainder: return b == 0 ? 0 : static_cast<int32_t>((a % b + b) % b);
    case kAnd: return static_cast<int32_t>(a & b);
    case kOr: return static_cast<int32_t>(a | b);
    case kXor: return static_cast<int32_t>(a ^ b);
    default:
      return static_cast<int32_t>(
          static_cast<int64_t>(combine_floats(arithmetic, static_cast<double>(a), static_cast<double>(b))));
  }
}

double apply(op::MathFunction function, double x) {
  using enum op::MathFunction;
  switch (function) {
    case kExp: return std::exp(x);
    case kExpMinusOne: return std::expm1(x);
    case kLog: return std::log(x);
    case kLogOnePlus: return std::log1p(x);
    case kSqrt: return std::sqrt(x);
    case kInverseSqrt: return 1 / std::sqrt(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kErf: return std::erf(x);
    case kAbs: return std::abs(x);
    case kFloor: return std::floor(x);
    case kRound: return std::nearbyint(x);
    case kTruncate: return std::trunc(x);
    case kToFloat: return x;
    case kToInteger: return std::isnan(x) ? 0 : std::clamp<double>(std::trunc(x), INT32_MIN, INT32_MAX);
    case kErfc: return std::erfc(x);
    case kRoundToF16: return from_f16(to_f16(static_cast<float>(x)));
    case kRoundToBF16: return from_bf16(to_bf16(static_cast<float>(x)));
  }
  return x;
}

}  // namespace

double activate(op::Activation activation, double x) {
  using enum op::Activation;
  switch (activation) {
    case kNone: return x;
    case kSilu: return x / (1 + std::exp(-x));
    case kGelu: return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case kRelu: return std::max(x, 0.0);
    case kSigmoid: return 1 / (1 + std::exp(-x));
    case kTanh: return std::tanh(x);
    case kClippedSilu: return std::min(x, 7.0) / (1 + std::exp(-1.702 * std::min(x, 7.0)));
    case kRelu6: return std::clamp(x, 0.0, 6.0);
    case kHardSigmoid: return std::clamp(x + 3, 0.0, 6.0) / 6;
    case kHardSwish: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
  }
  return x;
}

double gate(op::Activation activation, double x, double y) {
  return activate(activation, x) *
         (activation == op::Activation::kClippedSilu ? std::clamp(y, -7.0, 7.0) + 1 : y);
}

double combine(Arithmetic arithmetic, DType dtype, double a, double b) {
  if (dtype == DType::kF32) return combine_floats(arithmetic, a, b);
  return combine_integers(arithmetic, static_cast<int64_t>(a), static_cast<int64_t>(b));
}

void unary(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unary>();
  fill_rows(step, [&](int64_t row, int64_t column) {
    return activate(options.activation, at(step.inputs[0], row, column) * options.scale + options.addend());
  });
}

void gated(const Step& step, const Plan& /*plan*/) {
  const op::Activation activation = step.options<op::Gated>().activation;
  const Tensor& x = step.inputs[0];
  fill_rows(step, [&](int64_t row, int64_t i) {
    return gate(activation, at(x, row, 2 * i), at(x, row, 2 * i + 1));
  });
}

void binary(const Step& step, const Plan& /*plan*/) {
  const Arithmetic arithmetic = step.options<op::Binary>().arithmetic;
  fill_places(step.outputs[0], [&](const Shape& place) -> double {
    return combine(arithmetic, step.inputs[0].dtype, element(step.inputs[0], place),
                   element(step.inputs[1], place));
  });
}

void math(const Step& step, const Plan& /*plan*/) {
  const op::MathFunction function = step.options<op::Math>().function;
  fill_places(step.outputs[0],
              [&](const Shape& place) { return apply(function, element(step.inputs[0], place)); });
}

void fake_quantize(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::FakeQuantize>();
  // In floats, since it is their rounding that decides a tie.
  fill_places(step.outputs[0], [&](const Shape& place) {
    const auto input = [&](size_t index) { return static_cast<float>(element(step.inputs[index], place)); };
    const float code = std::nearbyint(input(0) * (1 / input(1))) + input(2);
    return (std::clamp(code, options.least, options.most) - input(2)) * input(1);
  });
}

void where(const Step& step, const Plan& /*plan*/) {
  fill_places(step.outputs[0], [&](const Shape& place) {
    return element(step.inputs[element(step.inputs[0], place) != 0 ? 1 : 2], place);
  });
}

}  // namespace ingot::reference
