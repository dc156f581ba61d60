#include <cmath>

#include "backends/cpu/loops.h"
#include "base/numeric.h"

namespace ingot::cpu {
namespace {

using op::Arithmetic;

template <typename In>
Task zip(const TaskContext& context, auto combine) {
  const Step& step = context.step;
  const In *a = host_data<In>(step.inputs[0].region), *b = host_data<In>(step.inputs[1].region);
  using Out = std::conditional_t<std::is_integral_v<decltype(combine(*a, *b))>, int32_t, float>;
  return for_runs(
      context, broadcast_walk(step), [=, result = host_data<Out>(step.outputs[0].region)](const Run& run) {
        for (int64_t i = 0; i < run.count; ++i)
          result[run.index + i] =
              static_cast<Out>(combine(a[run.at[0] + i * run.step[0]], b[run.at[1] + i * run.step[1]]));
      });
}

template <typename In>
Task compare(const TaskContext& context, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kEqual) return zip<In>(context, std::equal_to());
  return arithmetic == Arithmetic::kLess ? zip<In>(context, std::less())
                                         : zip<In>(context, std::less_equal());
}

// In 64 bits, where nothing overflows.
Task combine_integers(const TaskContext& context, Arithmetic arithmetic) {
  using enum Arithmetic;
  switch (arithmetic) {
    case kAdd: return zip<int32_t>(context, std::plus<int64_t>());
    case kSubtract: return zip<int32_t>(context, std::minus<int64_t>());
    case kMultiply: return zip<int32_t>(context, std::multiplies<int64_t>());
    case kDivide: return zip<int32_t>(context, [](int64_t a, int64_t b) { return b == 0 ? 0 : a / b; });
    case kRemainder:
      return zip<int32_t>(context, [](int64_t a, int64_t b) { return b == 0 ? 0 : (a % b + b) % b; });
    case kMaximum: return zip<int32_t>(context, [](int32_t a, int32_t b) { return std::max(a, b); });
    case kMinimum: return zip<int32_t>(context, [](int32_t a, int32_t b) { return std::min(a, b); });
    case kAnd: return zip<int32_t>(context, std::bit_and());
    case kOr: return zip<int32_t>(context, std::bit_or());
    case kXor: return zip<int32_t>(context, std::bit_xor());
    default: return compare<int32_t>(context, arithmetic);
  }
}

Task combine_floats(const TaskContext& context, Arithmetic arithmetic) {
  using enum Arithmetic;
  if (arithmetic >= kEqual) return compare<float>(context, arithmetic);
  if (arithmetic == kPower) return zip<float>(context, [](float a, float b) { return std::pow(a, b); });
  if (arithmetic == kAngle) return zip<float>(context, [](float a, float b) { return std::atan2(a, b); });
  if (arithmetic == kRemainder) {
    return zip<float>(context, [](float a, float b) {
      const float rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    });
  }
  const Step& step = context.step;
  const float *a = floats(step.inputs[0]), *b = floats(step.inputs[1]);
  return for_runs(context, broadcast_walk(step),
                  [=, kernel = context.kernels.binary, result = floats(step.outputs[0])](const Run& run) {
                    kernel(arithmetic, a + run.at[0], run.step[0], b + run.at[1], run.step[1], run.count,
                           result + run.index);
                  });
}

template <typename In = float>
Task map(const TaskContext& context, auto function) {
  const Step& step = context.step;
  const In* x = host_data<In>(step.inputs[0].region);
  auto* result = host_data<decltype(function(*x))>(step.outputs[0].region);
  return for_runs(context, broadcast_walk(step), [=](const Run& run) {
    std::transform(x + run.index, x + run.index + run.count, result + run.index, function);
  });
}

int32_t to_integer(float x) {
  return std::isnan(x) ? 0 : static_cast<int32_t>(std::clamp<double>(x, INT32_MIN, INT32_MAX));
}

}  // namespace

Task make_unary(const TaskContext& context) {
  auto options = context.step.options<op::Unary>();
  options.shift = options.addend();
  const int64_t width = context.step.outputs[0].width();
  return map_rows(context, [=, kernel = context.kernels.unary](int64_t /*row*/, const float* x, float* y) {
    kernel(x, width, options, y);
  });
}

Task make_gated(const TaskContext& context) {
  const op::Activation activation = context.step.options<op::Gated>().activation;
  const int64_t pairs = context.step.outputs[0].width();
  return map_rows(context, [=, kernel = context.kernels.gated](int64_t /*row*/, const float* x, float* y) {
    kernel(x, pairs, activation, y);
  });
}

Task make_binary(const TaskContext& context) {
  const Arithmetic arithmetic = context.step.options<op::Binary>().arithmetic;
  return context.step.inputs[0].dtype == DType::kF32 ? combine_floats(context, arithmetic)
                                                     : combine_integers(context, arithmetic);
}

Task make_math(const TaskContext& context) {
  using enum op::MathFunction;
  switch (context.step.options<op::Math>().function) {
    case kExp: return map(context, expf);
    case kExpMinusOne: return map(context, expm1f);
    case kLog: return map(context, logf);
    case kLogOnePlus: return map(context, log1pf);
    case kSqrt: return map(context, [](float x) { return std::sqrt(x); });
    case kInverseSqrt: return map(context, [](float x) { return 1 / std::sqrt(x); });
    case kSin: return map(context, sinf);
    case kCos: return map(context, cosf);
    case kErf: return map(context, erff);
    case kAbs: return map(context, [](float x) { return std::abs(x); });
    case kFloor: return map(context, floorf);
    case kRound: return map(context, rintf);
    case kTruncate: return map(context, truncf);
    case kToFloat: return map<int32_t>(context, [](int32_t x) { return static_cast<float>(x); });
    case kErfc: return map(context, erfcf);
    case kRoundToF16: return map(context, [](float x) { return from_f16(to_f16(x)); });
    case kRoundToBF16: return map(context, [](float x) { return from_bf16(to_bf16(x)); });
    case kToInteger: break;
  }
  return map(context, to_integer);
}

Task make_fake_quantize(const TaskContext& context) {
  const Step& step = context.step;
  const float *x = floats(step.inputs[0]), *scale = floats(step.inputs[1]), *zero = floats(step.inputs[2]);
  return for_runs(context, broadcast_walk(step),
                  [=, options = step.options<op::FakeQuantize>(), kernel = context.kernels.fake_quantize,
                   result = floats(step.outputs[0])](const Run& run) {
                    const int64_t length = run.step == std::array<int64_t, 3>{1, 0, 0} ? run.count : 1;
                    for (int64_t i = 0; i < run.count; i += length) {
                      const auto at = [&](int tensor) { return run.at[tensor] + i * run.step[tensor]; };
                      kernel(x + at(0), length, scale[at(1)], zero[at(2)], options, result + run.index + i);
                    }
                  });
}

Task make_where(const TaskContext& context) {
  const Step& step = context.step;
  const int32_t *condition = integers(step.inputs[0]), *a = integers(step.inputs[1]),
                *b = integers(step.inputs[2]);
  return for_runs(context, broadcast_walk(step), [=, result = integers(step.outputs[0])](const Run& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      const auto at = [&](int tensor) { return run.at[tensor] + i * run.step[tensor]; };
      result[run.index + i] = condition[at(0)] != 0 ? a[at(1)] : b[at(2)];
    }
  });
}

}  // namespace ingot::cpu
