// Turns the units of weights.glsl into halves. LIFT must be declared first.

const uint UNIT_WORDS = (UNIT_COLUMNS + 7) / 8;

// Eight weights as halves.
uvec4 widen(Unit unit, uint word) {
#ifdef BFLOAT  // whose tiles take them as they are
  return unit.words;
#endif
  if (ENCODING == F16) return unit.words;
  uvec4 result;
  if (ENCODING == BF16) {
    UNROLLED(i, 4) {
      vec2 pair = uintBitsToFloat(uvec2(unit.words[i] << 16, unit.words[i] & 0xffff0000));
      result[i] = packHalf2x16(LIFT == 0 ? pair : pair * uintBitsToFloat((127 + LIFT) << 23));
    }
    return result;
  }
  if (!PLAIN) {
    UNROLLED(i, 2) {
      vec4 four = decode_quad(unit, 2 * word + i);
      result[2 * i] = packHalf2x16(four.xz);
      result[2 * i + 1] = packHalf2x16(four.yw);
    }
    return result;
  }
  f16vec2 scale = unpackFloat2x16(unit.scale >> (unit.group % 2 * 16)).xx;
  f16vec2 offset = unpackFloat2x16(unit.offset >> (unit.group % 2 * 16)).xx;
  UNROLLED(i, 4) {
    // A code set into the low bits of the half 1024 reads as 1024 + code, and four bits higher in 64 as 64 + code.
    // Bytes 0 and 2 come out together, then 1 and 3, and to_half has ordered the inputs to match.
    uint quad = 2 * word + i / 2;
    bool is_high = ENCODING == INT4 && quad >= 4;
    uint bytes = BITS == 4 ? unit.words[quad % 4] : code_bytes(unit, quad);
    uint bits = bytes >> (i % 2 * 8) & (is_high ? 0x00f000f0 : BITS == 4 ? 0x000f000f : 0x00ff00ff);
    // The last term is 0. It keeps the constant in a register, so that one instruction both masks and sets.
    uint base = (is_high ? 0x54005400 : 0x64006400) + (splits >> 31);
    precise f16vec2 levels = unpackFloat2x16(bits | base) - float16_t((is_high ? 64.0 : 1024.0) + zero_point());
    result[i] = packFloat2x16(OFFSETS ? fma(levels, scale, offset) : levels * scale);
  }
  return result;
}
