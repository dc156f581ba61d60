#version 450
// Reads a buffer as fast as it can, to measure the memory's bandwidth.
#include "common/prelude.glsl"

layout(push_constant) uniform Parameters { uint count; };
INPUT(0, uvec4, words);
OUTPUT(1, uvec4, sink);

void main() {
  uvec4 mixed = uvec4(0);
  FOR_EACH(i, count / 4) UNROLLED(quarter, 4) mixed ^= words[quarter * (count / 4) + i];
  if (all(equal(mixed, uvec4(1, 2, 3, 4)))) sink[0] = mixed;  // keeps the loads alive
}
