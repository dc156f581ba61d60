#version 450
// Sums up each strand of logits, an invocation to a strand.
#include "common/prelude.glsl"
#include "sampling/sample.glsl"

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
    float logit = id < id_limit() ? mine[i] : LOWEST;
    uint bits = floatBitsToUint(logit);
    broken = broken || ((bits & 0x7f800000) == 0x7f800000 && bits != 0xff800000);
    if (logit > strand.largest) strand = Strand(logit, 0.0, logit, int(id));
  }
  if (settings.temperature != 0.0) {
    strand.score = LOWEST;
    // Code that runs once runs at the pace at which it is fetched, so this stays a loop.
    [[dont_unroll]] for (uint id = index; id < id_limit(); id += STRANDS) {
      float score = score_of(logit_of(id), id);
      strand.mass += mass_of(logit_of(id), strand.largest);
      if (score > strand.score) strand = Strand(strand.largest, strand.mass, score, int(id));
    }
  }
  if (broken || id_limit() == 0) strand.id = BROKEN;
  strands[row * STRANDS + index] = strand;
}
