// One step of a running sum, product, maximum or minimum, on the bits of either type.
#include "common/special.glsl"

layout(constant_id = 2) const uint ARITHMETIC = 0;  // an op::Arithmetic
layout(constant_id = 3) const bool INTEGERS = false;

uint running(uint total, uint next) {
  const uint ADD = 0, MULTIPLY = 2, MAXIMUM = 4;
  float a = uintBitsToFloat(total), b = uintBitsToFloat(next);
  if (ARITHMETIC == ADD) return INTEGERS ? total + next : floatBitsToUint(a + b);
  if (ARITHMETIC == MULTIPLY) return INTEGERS ? total * next : floatBitsToUint(a * b);
  if (!INTEGERS && (is_nan(a) || is_nan(b))) return floatBitsToUint(not_a_number());
  bool rises = INTEGERS ? int(next) > int(total) : b > a;
  return rises == (ARITHMETIC == MAXIMUM) ? next : total;
}
