#version 450
// Near zero, and for sines, the built-in functions are too coarse, so series stand in for them.
#include "common/prelude.glsl"
#include "common/activation.glsl"
#include "common/special.glsl"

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

// The binary digits of 2 / pi, after a word of zeros.
uint word_of_two_over_pi(uint index) {
  switch (index) {
    case 0: return 0u;
    case 1: return 0xa2f9836eu;
    case 2: return 0x4e441529u;
    case 3: return 0xfc2757d1u;
    case 4: return 0xf534ddc0u;
    case 5: return 0xdb629599u;
    default: return 0x3c439041u;
  }
}

uint digits_of_two_over_pi(uint first) {
  uint word = first / 32u, shift = first % 32u;
  return (word_of_two_over_pi(word) << shift) | ((word_of_two_over_pi(word + 1u) >> 1) >> (31u - shift));
}

// x as a number of quarter turns, of which only the last two bits count, and the rest.
vec2 in_quarter_turns(float x) {
  if (abs(x) < 128.0) {
    float turns = floor(x * 0.63661977 + 0.5);
    // pi / 2 in three parts, of which the first two multiply exactly.
    precise float rest = x - turns * 1.5703125 - turns * 4.837512969970703125e-4 - turns * 7.54978995489188e-8;
    return vec2(turns, rest);
  }
  // After Payne and Hanek: earlier digits only add whole turns. The product has two bits before its point.
  uint first = exponent_of(x) - 120u, high, low;
  umulExtended(significand_of(x), digits_of_two_over_pi(first + 32u), high, low);
  high += significand_of(x) * digits_of_two_over_pi(first);
  uint nearest = (high + 0x20000000u) >> 30;
  float fraction = (float(int(high - (nearest << 30))) + float(low) / 4294967296.0) / 1073741824.0;
  return vec2(float(nearest), fraction * 1.57079633) * (x < 0.0 ? -1.0 : 1.0);
}

// sin(x + quarters * pi / 2)
float sine(float x, int quarters) {
  if (!is_finite(x)) return not_a_number();
  vec2 parts = in_quarter_turns(x);
  float r = parts.y, s = r * r;
  int quarter = int(parts.x) + quarters;
  float size = (quarter & 1) == 0 ? r * (1.0 - s / 6.0 * (1.0 - s / 20.0 * (1.0 - s / 42.0 * (1.0 - s / 72.0))))
                                  : 1.0 - s / 2.0 * (1.0 - s / 12.0 * (1.0 - s / 30.0 * (1.0 - s / 56.0)));
  return (quarter & 2) == 0 ? size : -size;
}

float error_function(float x) {
  float s = x * x;
  if (s < 0.09) return 1.12837917 * x * (1.0 - s * (1.0 / 3.0 - s * (0.1 - s * (1.0 / 42.0 - s / 216.0))));
  return 2.0 * normal_cdf(1.41421356 * x) - 1.0;
}

// The Chebyshev fit of Numerical Recipes, whose error is relative and so stays small in the tail.
float complementary_error_function(float x) {
  float t = 1.0 / (1.0 + 0.5 * abs(x));
  float far = 0.27886807 + t * (-1.13520398 + t * (1.48851587 + t * (-0.82215223 + t * 0.17087277)));
  float near = 1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806 + t * far)));
  float tail = t * exp(t * near - 1.26551223 - x * x);
  return x < 0.0 ? 2.0 - tail : tail;
}

float round_to_even(float x) {
  float below = floor(x), rest = x - below;
  return with_sign_of(x, rest > 0.5 || (rest == 0.5 && below * 0.5 != floor(below * 0.5)) ? below + 1.0 : below);
}

// Ties go to even.
float without_last_bits(float x, uint dropped) {
  uint bits = floatBitsToUint(x);
  return uintBitsToFloat(((bits + (1u << (dropped - 1u)) - 1u + ((bits >> dropped) & 1u)) >> dropped) << dropped);
}

// packHalf2x16 may round either way.
float round_to_f16(float x) {
  if (abs(x) >= 65520.0) return with_sign_of(x, infinity());
  return abs(x) < 6.103515625e-5 ? round_to_even(x * 16777216.0) / 16777216.0 : without_last_bits(x, 13u);
}

float apply(float x) {
  switch (FUNCTION) {
    case 0: return exp(x);
    case 1: return exp_minus_one(x);
    case 2: return logarithm(x);
    case 3: return log_one_plus(x);
    case 4: return x < 0.0 ? not_a_number() : sqrt(x);
    case 5: return x > 0.0 ? inversesqrt(x) : x == 0.0 ? with_sign_of(x, infinity()) : not_a_number();
    case 6: return sine(x, 0);
    case 7: return sine(x, 1);
    case 8: return error_function(x);
    case 9: return abs(x);
    case 10: return floor(x);
    case 11: return round_to_even(x);
    case 12: return with_sign_of(x, floor(abs(x)));
    case 15: return complementary_error_function(x);
    case 16: return round_to_f16(x);
    default: return without_last_bits(x, 16u);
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
