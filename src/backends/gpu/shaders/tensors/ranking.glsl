// The order of `top_k`.
#include "common/special.glsl"

layout(constant_id = 2) const bool INTEGERS = false;
layout(constant_id = 3) const bool SMALLEST = false;

uint merit(uint bits) {
  uint rank = INTEGERS ? bits ^ 0x80000000u : rank_of(uintBitsToFloat(bits));
  return SMALLEST ? ~rank : rank;
}

// Each is a merit and a place.
bool precedes(uvec2 a, uvec2 b) { return a.x > b.x || (a.x == b.x && a.y < b.y); }
