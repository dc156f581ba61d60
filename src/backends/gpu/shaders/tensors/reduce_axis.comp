#version 450
// x is [outer, size, inner]. PARTS invocations share each line, and the first of them joins their results.
#include "common/prelude.glsl"
#include "common/special.glsl"

layout(constant_id = 2) const uint REDUCTION = 0;  // an op::Reduction
layout(constant_id = 3) const bool INTEGERS = false;
layout(constant_id = 4) const uint PARTS = 1;  // a power of two, and at most the size
layout(push_constant) uniform Parameters { uint lines, size, inner; };
INPUT(0, uint, x);
OUTPUT(1, uint, y);

const uint MEAN = 1, PRODUCT = 2, MAXIMUM = 3, ARG_MAXIMUM = 5;
const uint GROUP_LINES = THREADS / PARTS;
shared uint part_values[THREADS];
shared uint part_places[THREADS];

// Higher for a value that is more extreme.
uint merit(uint bits) {
  bool larger = REDUCTION == MAXIMUM || REDUCTION == ARG_MAXIMUM;
  if (INTEGERS) return (larger ? bits : ~bits) ^ 0x80000000u;
  return rank_of(uintBitsToFloat(larger ? bits : bits ^ 0x80000000u));
}

// Each is a value's bits and its place.
uvec2 join(uvec2 a, uvec2 b) {
  if (REDUCTION >= MAXIMUM) return merit(b.x) > merit(a.x) || (merit(b.x) == merit(a.x) && b.y < a.y) ? b : a;
  if (INTEGERS) return uvec2(REDUCTION == PRODUCT ? a.x * b.x : a.x + b.x, 0);
  float first = uintBitsToFloat(a.x), second = uintBitsToFloat(b.x);
  return uvec2(floatBitsToUint(REDUCTION == PRODUCT ? first * second : first + second), 0);
}

void main() {
  uint part = thread / GROUP_LINES;
  for (uint first = gl_WorkGroupID.x * GROUP_LINES; first < lines; first += gl_NumWorkGroups.x * GROUP_LINES) {
    uint line = min(first + thread % GROUP_LINES, lines - 1);
    uint start = line / inner * size * inner + line % inner;
    uint neutral = REDUCTION != PRODUCT ? 0u : INTEGERS ? 1u : floatBitsToUint(1.0);
    uvec2 result = uvec2(size == 0 ? neutral : x[start + part * inner], part);
    for (uint place = part + PARTS; place < size; place += PARTS) result = join(result, uvec2(x[start + place * inner], place));
    barrier();
    part_values[thread] = result.x;
    part_places[thread] = result.y;
    barrier();
    if (part == 0 && first + thread < lines) {
      for (uint other = thread + GROUP_LINES; other < THREADS; other += GROUP_LINES) {
        result = join(result, uvec2(part_values[other], part_places[other]));
      }
      if (REDUCTION == MEAN) result.x = floatBitsToUint(size == 0 ? not_a_number() : uintBitsToFloat(result.x) / float(size));
      y[line] = REDUCTION >= ARG_MAXIMUM ? result.y : result.x;
    }
  }
}
