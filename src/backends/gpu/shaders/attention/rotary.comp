#version 450
// Vulkan promises only 11 bits of sin and cos, and nothing beyond pi. So the angle is reduced exactly, in
// integers, and a series does the rest.
#include "common/prelude.glsl"

layout(push_constant) uniform Parameters { uint count, pairs, by_pair; float amplitude; };
INPUT(0, int, positions);
INPUT(1, float, frequencies);
OUTPUT(2, float, table);

// The fraction of a turn in position * frequency, times 2^32.
uint phase(uint position, float frequency) {
  const uint TURNS_PER_RADIAN = 2734261102u;  // times 2^34
  int exponent;
  uint mantissa = uint(frexp(frequency, exponent) * 16777216.0) << 8;
  uint rate_high, rate_low, high, middle, spill, unused, carry;
  umulExtended(mantissa, TURNS_PER_RADIAN, rate_high, rate_low);
  umulExtended(position, rate_low, spill, unused);
  umulExtended(position, rate_high, high, middle);
  middle = uaddCarry(middle, spill, carry);
  high += carry;
  uint down = uint(clamp(2 - exponent, 1, 63));
  return down < 32 ? high << (32 - down) | middle >> down : high >> (down - 32);
}

vec2 cosine_and_sine(uint turn) {
  uint quadrant = (turn + (1u << 29)) >> 30;
  float a = float(int(turn - (quadrant << 30))) * 1.4629180793e-9;
  float s = a * a;
  vec2 near = vec2(1.0 - s / 2.0 * (1.0 - s / 12.0 * (1.0 - s / 30.0 * (1.0 - s / 56.0))),
                   a * (1.0 - s / 6.0 * (1.0 - s / 20.0 * (1.0 - s / 42.0 * (1.0 - s / 72.0)))));
  if ((quadrant & 1) != 0) near = vec2(-near.y, near.x);
  return (quadrant & 2) != 0 ? -near : near;
}

void main() {
  FOR_EACH(i, count) {
    uint row = i / pairs, pair = i % pairs;
    int position = positions[by_pair != 0 ? i : row];
    uint turn = phase(uint(abs(position)), frequencies[pair]);
    vec2 turned = amplitude * cosine_and_sine(position < 0 ? 0u - turn : turn);
    table[2 * row * pairs + pair] = turned.x;
    table[(2 * row + 1) * pairs + pair] = turned.y;
  }
}
