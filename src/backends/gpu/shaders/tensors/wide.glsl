// 64-bit integers as (low word, high word), since many GPUs have no such type.
layout(constant_id = 2) const uint ARITHMETIC = 0;  // an op::Arithmetic

bool is_zero(uvec2 a) { return (a.x | a.y) == 0u; }
bool is_negative(uvec2 a) { return a.y >= 0x80000000u; }
bool is_below(uvec2 a, uvec2 b) { return a.y < b.y || (a.y == b.y && a.x < b.x); }
bool is_less(uvec2 a, uvec2 b) { return is_negative(a) == is_negative(b) ? is_below(a, b) : is_negative(a); }

uvec2 plus(uvec2 a, uvec2 b) { return uvec2(a.x + b.x, a.y + b.y + uint(a.x + b.x < a.x)); }
uvec2 minus(uvec2 a, uvec2 b) { return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x)); }
uvec2 negated_if(bool negate, uvec2 a) { return negate ? minus(uvec2(0, 0), a) : a; }

uvec2 times(uvec2 a, uvec2 b) {
  uint high, low;
  umulExtended(a.x, b.x, high, low);
  return uvec2(low, high + a.x * b.y + a.y * b.x);
}

uvec2 quotient(uvec2 a, uvec2 b) {
  if (is_zero(b)) return b;
  // The dividend's bits leave at the top as the quotient's come in.
  uvec2 bits = negated_if(is_negative(a), a), divisor = negated_if(is_negative(b), b), rest = uvec2(0, 0);
  for (uint turn = 0; turn < 64; ++turn) {
    rest = plus(plus(rest, rest), uvec2(bits.y >> 31, 0));
    bits = plus(bits, bits);
    if (is_below(rest, divisor)) continue;
    rest = minus(rest, divisor);
    bits.x += 1u;
  }
  return negated_if(is_negative(a) != is_negative(b), bits);
}

uvec2 wide_remainder(uvec2 a, uvec2 b) {
  uvec2 rest = is_zero(b) ? b : minus(a, times(quotient(a, b), b));
  return !is_zero(rest) && is_negative(rest) != is_negative(b) ? plus(rest, b) : rest;
}

uvec2 power(uvec2 base, uvec2 exponent) {
  uvec2 result = uvec2(1, 0);
  if (is_negative(exponent) && !is_zero(minus(negated_if(is_negative(base), base), result))) return uvec2(0, 0);
  for (; !is_zero(exponent); exponent = uvec2((exponent.x >> 1) | (exponent.y << 31), exponent.y >> 1)) {
    if ((exponent.x & 1u) != 0u) result = times(result, base);
    base = times(base, base);
  }
  return result;
}

uvec2 combine(uvec2 a, uvec2 b) {
  switch (ARITHMETIC) {
    case 0: return plus(a, b);
    case 1: return minus(a, b);
    case 2: return times(a, b);
    case 3: return quotient(a, b);
    case 4: return is_less(a, b) ? b : a;
    case 5: return is_less(a, b) ? a : b;
    case 6: return wide_remainder(a, b);
    case 7: return power(a, b);
    case 9: return uvec2(uint(is_zero(minus(a, b))), 0);
    case 10: return uvec2(uint(is_less(a, b)), 0);
    case 11: return uvec2(uint(!is_less(b, a)), 0);
    case 12: return uvec2(a.x & b.x, a.y & b.y);
    case 13: return uvec2(a.x | b.x, a.y | b.y);
    default: return uvec2(a.x ^ b.x, a.y ^ b.y);
  }
}
