#version 450
// Near zero, and for sines, the built-in functions are too coarse, so series stand in for them.
#include "prelude.glsl"
#include "activation.glsl"
#include "special.glsl"

layout(constant_id = 2) const uint FUNCTION = 0;  // an op::MathFunction
layout(push_constant) uniform Parameters { uint count; };
INPUT(0, uint, inputs);
OUTPUT(1, uint, y);

const uint TO_FLOAT = 13, TO_INTEGER = 14;

float exp_minus_one(float x) {
  if (abs(x) > 0.25) return exp(x) - 1.0;
  return x * (1.0 + x / 2.0 * (1.0 + x / 3.0 * (1.0 + x / 4.0 * (1.0 + x / 5.0 * (1.0 + x / 6.0)))));
}

float logarithm(float x) { return x > 0.0 ? log(x) : x == 0.0 ? -infinity() : not_a_number(); }

float log_one_plus(float x) {
  if (abs(x) > 0.25) return logarithm(1.0 + x);
  float ratio = x / (2.0 + x), square = ratio * ratio;
  return 2.0 * ratio * (1.0 + square * (1.0 / 3.0 + square * (0.2 + square / 7.0)));
}

// sin(x + quarters * pi / 2)
float sine(float x, int quarters) {
  float turns = floor(x * 0.63661977 + 0.5);
  // pi / 2 in three parts, of which the first two multiply exactly.
  precise float r = x - turns * 1.5703125 - turns * 4.837512969970703125e-4 - turns * 7.54978995489188e-8;
  float s = r * r;
  int quarter = int(turns) + quarters;
  float size = (quarter & 1) == 0 ? r * (1.0 - s / 6.0 * (1.0 - s / 20.0 * (1.0 - s / 42.0 * (1.0 - s / 72.0))))
                                  : 1.0 - s / 2.0 * (1.0 - s / 12.0 * (1.0 - s / 30.0 * (1.0 - s / 56.0)));
  return (quarter & 2) == 0 ? size : -size;
}

float error_function(float x) {
  float s = x * x;
  if (s < 0.09) return 1.12837917 * x * (1.0 - s * (1.0 / 3.0 - s * (0.1 - s * (1.0 / 42.0 - s / 216.0))));
  return 2.0 * normal_cdf(1.41421356 * x) - 1.0;
}

float round_to_even(float x) {
  float below = floor(x), rest = x - below;
  return rest > 0.5 || (rest == 0.5 && below * 0.5 != floor(below * 0.5)) ? below + 1.0 : below;
}

float apply(float x) {
  switch (FUNCTION) {
    case 0: return exp(x);
    case 1: return exp_minus_one(x);
    case 2: return logarithm(x);
    case 3: return log_one_plus(x);
    case 4: return x < 0.0 ? not_a_number() : sqrt(x);
    case 5: return x > 0.0 ? inversesqrt(x) : x == 0.0 ? infinity() : not_a_number();
    case 6: return sine(x, 0);
    case 7: return sine(x, 1);
    case 8: return error_function(x);
    case 9: return abs(x);
    case 10: return floor(x);
    case 11: return round_to_even(x);
    default: return x < 0.0 ? -floor(-x) : floor(x);
  }
}

uint to_integer(float x) {
  return is_nan(x) ? 0u : x >= 2147483648.0 ? 0x7fffffffu : uint(int(max(x, -2147483648.0)));
}

void main() {
  FOR_EACH(i, count) {
    float x = uintBitsToFloat(inputs[i]);
    if (FUNCTION == TO_FLOAT) {
      y[i] = floatBitsToUint(float(int(inputs[i])));
    } else {
      y[i] = FUNCTION == TO_INTEGER ? to_integer(x) : is_nan(x) ? inputs[i] : floatBitsToUint(apply(x));
    }
  }
}
