// GLSL has no literals for these, and a compiler may assume that a comparison never meets a NaN.
float infinity() { return uintBitsToFloat(0x7f800000u); }
float not_a_number() { return uintBitsToFloat(0x7fc00000u); }
bool is_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
bool is_finite(float x) { return (floatBitsToUint(x) & 0x7fffffffu) < 0x7f800000u; }
bool has_minus(float x) { return floatBitsToUint(x) >= 0x80000000u; }
float with_sign_of(float signed_one, float size) {
  return uintBitsToFloat((floatBitsToUint(size) & 0x7fffffffu) | (floatBitsToUint(signed_one) & 0x80000000u));
}

// A normal float's size is significand * 2^(exponent - 150).
uint significand_of(float x) { return (floatBitsToUint(x) & 0x7fffffu) | 0x800000u; }
uint exponent_of(float x) { return (floatBitsToUint(x) >> 23) & 0xffu; }

// Ranks floats as unsigned integers, with both zeros equal and NaN above all.
uint rank_of(float x) {
  uint bits = x == 0.0 ? 0u : floatBitsToUint(x);
  return is_nan(x) ? 0xffffffffu : bits >= 0x80000000u ? ~bits : bits | 0x80000000u;
}
