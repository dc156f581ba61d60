#version 450
// Sums up each strand of logits, an invocation to a strand.
#include "common/prelude.glsl"
#include "sampling/score.glsl"

OUTPUT(3, Strand, strands);

void main() {
  uint index = gl_GlobalInvocationID.x;
  if (id_limit() > 0) strands[row * STRANDS + index] = summarize(index, uintBitsToFloat(0x7f7fffffu), -1);
}
