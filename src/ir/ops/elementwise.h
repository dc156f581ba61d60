#pragma once

#include <array>

#include "ir/op.h"

namespace ingot::op {

// The shaders number these alike, in activation.glsl.
enum class Activation : uint8_t {
  kNone,
  kSilu,
  kGelu,
  kGeluTanh,
  kRelu,
  kSigmoid,
  kTanh,
  // gpt-oss's: m * sigmoid(1.702 m) for m = min(x, 7). As a gate, it multiplies clamp(y, -7, 7) + 1, not y.
  kClippedSilu,
  kRelu6,
  kHardSigmoid,
  kHardSwish,
};
constexpr auto names_of(Activation /*tag*/) {
  return std::array{"none", "silu",         "gelu",  "gelu_tanh",    "relu",      "sigmoid",
                    "tanh", "clipped_silu", "relu6", "hard_sigmoid", "hard_swish"};
}

// unary(x) = activation(x * scale + shift)
struct Unary {
  static constexpr const char* kName = "unary";
  static constexpr std::array kVarying{"shift"};
  Activation activation = Activation::kNone;
  float scale = 1;
  float shift = 0;

  void fields(auto&& field) {
    field("activation", activation);
    field("scale", scale);
    field("shift", shift);
  }
  // The shift as a kernel adds it: only -0 leaves the sign of a zero alone.
  float addend() const { return shift == 0 ? -0.0F : shift; }
  static Types infer(const Operands& in) {
    in.expect_at_most(1);
    return {in.tensor(0)};
  }
};

// gated(x)[..., i] = activation(x[..., 2i]) * x[..., 2i + 1]. Pairs lie side by side so that any tile of a
// matrix product holds both halves of each.
struct Gated {
  static constexpr const char* kName = "gated";
  Activation activation = Activation::kSilu;

  void fields(auto&& field) { field("activation", activation); }
  static Types infer(const Operands& in) {
    in.expect_at_most(1);
    if (in.width(0) % 2 != 0) refuse("expected an even width, found {}", in.width(0));
    return {with_width(in.tensor(0), in.width(0) / 2)};
  }
};

// binary.comp numbers these alike. Integers wrap around, and give 0 when divided by 0.
enum class Arithmetic : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,   // integers round towards zero
  kMaximum,  // NaN if either is
  kMinimum,
  kRemainder,  // with the sign of b
  kPower,      // of floats
  kAngle,      // atan2(a, b), of floats
  kEqual,      // comparisons give the integers 0 and 1
  kLess,
  kLessOrEqual,
  kAnd,  // of the bits of integers
  kOr,
  kXor
};
constexpr auto names_of(Arithmetic /*tag*/) {
  return std::array{"add",     "subtract",      "multiply", "divide", "maximum",
                    "minimum", "remainder",     "power",    "angle",  "equal",
                    "less",    "less_or_equal", "and",      "or",     "xor"};
}

// Refuses all but those that may be applied again and again, in any grouping.
void expect_running(Arithmetic arithmetic);

// binary(a, b), both of one type, broadcast as in PyTorch.
struct Binary {
  static constexpr const char* kName = "binary";
  Arithmetic arithmetic = Arithmetic::kAdd;

  void fields(auto&& field) { field("arithmetic", arithmetic); }
  Types infer(const Operands& in) const;
};

// math.comp numbers these alike.
enum class MathFunction : uint8_t {
  kExp,
  kExpMinusOne,
  kLog,
  kLogOnePlus,
  kSqrt,
  kInverseSqrt,
  kSin,
  kCos,
  kErf,
  kAbs,
  kFloor,
  kRound,  // ties go to even
  kTruncate,
  kToFloat,    // the only one that takes integers
  kToInteger,  // rounds towards zero and saturates; NaN gives 0
  kErfc,
  kRoundToF16,  // the result is an f32 still
  kRoundToBF16
};
constexpr auto names_of(MathFunction /*tag*/) {
  return std::array{"exp",          "exp_minus_one", "log",          "log_one_plus", "sqrt",
                    "inverse_sqrt", "sin",           "cos",          "erf",          "abs",
                    "floor",        "round",         "truncate",     "to_float",     "to_integer",
                    "erfc",         "round_to_f16",  "round_to_bf16"};
}

// math(x) applies a function that, unlike an activation, no product takes in.
struct Math {
  static constexpr const char* kName = "math";
  MathFunction function = MathFunction::kExp;

  void fields(auto&& field) { field("function", function); }
  Types infer(const Operands& in) const;
};

// where(condition, a, b) is a where the integer condition is not 0, and b elsewhere. All three broadcast.
struct Where {
  static constexpr const char* kName = "where";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in);
};

// fake_quantize(x, scale, zero) = (clamp(round(x * (1 / scale)) + zero, least, most) - zero) * scale, which
// is x after a trip through integers. All three are floats, and broadcast. Ties go to even.
struct FakeQuantize {
  static constexpr const char* kName = "fake_quantize";
  static constexpr size_t kMostGridAxes = 7;
  float least = -128;
  float most = 127;

  void fields(auto&& field) {
    field("least", least);
    field("most", most);
  }
  Types infer(const Operands& in) const;
};

}  // namespace ingot::op
