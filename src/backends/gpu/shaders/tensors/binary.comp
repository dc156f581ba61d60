#version 450
#include "common/prelude.glsl"
#include "common/special.glsl"

const uint AXES = 8;
layout(push_constant) uniform Parameters { uint spans[8]; uint strides[16]; };
#include "common/walk.glsl"
layout(constant_id = 3) const uint ARITHMETIC = 0;  // an op::Arithmetic
layout(constant_id = 4) const bool INTEGERS = false;
INPUT(0, uint, left);
INPUT(1, uint, right);
OUTPUT(2, uint, y);

const uint FIRST_COMPARISON = 9;

// By long division of the significands, since a rounded quotient would leave nothing of the rest.
float float_remainder(float a, float b) {
  if (!is_finite(a) || is_nan(b) || exponent_of(b) == 0u) return not_a_number();
  float rest = a;
  if (abs(a) >= abs(b)) {
    uint divisor = significand_of(b), left = significand_of(a) % divisor;
    for (uint places = exponent_of(a) - exponent_of(b); places > 0u; places -= min(places, 8u)) {
      left = (left << min(places, 8u)) % divisor;
    }
    precise float size = float(left) / 8388608.0 * uintBitsToFloat(exponent_of(b) << 23);
    rest = with_sign_of(a, size);
  }
  return rest != 0.0 && (rest < 0.0) != (b < 0.0) ? rest + b : rest;
}

// For a base that is not negative. Products keep small powers of whole numbers whole.
float size_of_power(float a, float b) {
  if (a == 1.0) return 1.0;
  if (a == 0.0 || !is_finite(a) || !is_finite(b)) return (a < 1.0) == (b > 0.0) ? 0.0 : infinity();
  if (b != floor(b) || abs(b) > 128.0) return pow(a, b);
  float result = 1.0, factor = b < 0.0 ? 1.0 / a : a;
  for (uint bits = uint(abs(b)); bits != 0u; bits >>= 1) {
    if ((bits & 1u) != 0u) result *= factor;
    factor *= factor;
  }
  return result;
}

// GLSL's pow is undefined unless the base is positive.
float power(float a, float b) {
  if ((!is_nan(b) && b == 0.0) || (!is_nan(a) && a == 1.0)) return 1.0;
  if (is_nan(a) || is_nan(b) || (a < 0.0 && is_finite(a) && b != floor(b))) return not_a_number();
  float size = size_of_power(abs(a), b);
  return b == floor(b) && b * 0.5 != floor(b * 0.5) ? with_sign_of(a, size) : size;
}

// GLSL's atan need only be within 5e-4.
float angle(float up, float along) {
  const float PI = 3.14159265359;
  if (is_nan(up) || is_nan(along)) return not_a_number();
  float ratio = up == 0.0 ? 0.0 : abs(up) == abs(along) ? 1.0 : min(abs(up), abs(along)) / max(abs(up), abs(along));
  // Two halvings leave an angle so small that the series is short.
  UNROLLED(halving, 2) ratio /= 1.0 + sqrt(1.0 + ratio * ratio);
  float square = ratio * ratio;
  float size = 4.0 * ratio * (1.0 - square * (1.0 / 3.0 - square * (0.2 - square * (1.0 / 7.0 - square / 9.0))));
  if (abs(up) > abs(along)) size = 0.5 * PI - size;
  if (has_minus(along)) size = PI - size;
  return with_sign_of(up, size);
}

float combine_floats(float a, float b) {
  switch (ARITHMETIC) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return a / b;
    case 4: return is_nan(a) || is_nan(b) ? not_a_number() : max(a, b);
    case 5: return is_nan(a) || is_nan(b) ? not_a_number() : min(a, b);
    case 6: return float_remainder(a, b);
    case 7: return power(a, b);
    default: return angle(a, b);
  }
}

bool compare_floats(float a, float b) {
  if (is_nan(a) || is_nan(b)) return false;
  return ARITHMETIC == 9 ? a == b : ARITHMETIC == 10 ? a < b : a <= b;
}

// Through magnitudes, since division of negative integers is undefined in places.
uint magnitude(int a) { return a < 0 ? 0u - uint(a) : uint(a); }
uint quotient(int a, int b) {
  uint size = b == 0 ? 0u : magnitude(a) / magnitude(b);
  return (a < 0) != (b < 0) ? 0u - size : size;
}

uint integer_remainder(int a, int b) {
  int rest = b == 0 ? 0 : int(uint(a) - quotient(a, b) * uint(b));
  return uint(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest);
}

uint combine_integers(uint a, uint b) {
  switch (ARITHMETIC) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return quotient(int(a), int(b));
    case 4: return int(a) > int(b) ? a : b;
    case 5: return int(a) < int(b) ? a : b;
    case 6: return integer_remainder(int(a), int(b));
    case 9: return uint(a == b);
    case 10: return uint(int(a) < int(b));
    case 11: return uint(int(a) <= int(b));
    case 12: return a & b;
    case 13: return a | b;
    default: return a ^ b;
  }
}

void main() {
  FOR_EACH(i, walk_places()) {
    uint a = left[walk_position(0, i)], b = right[walk_position(1, i)];
    if (INTEGERS) {
      y[i] = combine_integers(a, b);
    } else if (ARITHMETIC >= FIRST_COMPARISON) {
      y[i] = uint(compare_floats(uintBitsToFloat(a), uintBitsToFloat(b)));
    } else {
      y[i] = floatBitsToUint(combine_floats(uintBitsToFloat(a), uintBitsToFloat(b)));
    }
  }
}
