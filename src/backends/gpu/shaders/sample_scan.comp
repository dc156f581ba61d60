#version 450
// Sums up each strand of logits, an invocation to a strand.
#include "prelude.glsl"
#include "sample.glsl"

layout(constant_id = 3) const uint LENGTH = 1;
OUTPUT(2, Strand, strands);

void main() {
  uint index = gl_GlobalInvocationID.x;
  float mine[LENGTH];
  UNROLLED(i, LENGTH) mine[i] = logit_of(min(i * STRANDS + index, vocabulary - 1));

  Strand strand = Strand(LOWEST, 0.0, LOWEST, 0);
  bool broken = false;
  UNROLLED(i, LENGTH) {
    uint id = i * STRANDS + index;
    if (id >= id_limit()) continue;
    uint bits = floatBitsToUint(mine[i]);
    broken = broken || ((bits & 0x7f800000) == 0x7f800000 && bits != 0xff800000);
    strand.largest = max(strand.largest, mine[i]);
    float score = score_of(mine[i], id);
    if (score > strand.score) strand = Strand(strand.largest, 0.0, score, int(id));
  }
  if (settings.temperature != 0.0) UNROLLED(i, LENGTH) {
    if (i * STRANDS + index < id_limit()) strand.mass += mass_of(mine[i], strand.largest);
  }
  if (broken || id_limit() == 0) strand.id = BROKEN;
  strands[row * STRANDS + index] = strand;
}
