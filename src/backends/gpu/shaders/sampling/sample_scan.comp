#version 450
// Sums up each strand of logits, an invocation to a strand.
#include "common/prelude.glsl"
#include "sampling/sample.glsl"

OUTPUT(2, Strand, strands);

void main() {
  uint index = gl_GlobalInvocationID.x;
  read_settings();
  load_strand(index);

  Strand strand = Strand(LOWEST, 0.0, LOWEST, 0);
  bool broken = false;
  UNROLLED(i, LENGTH) {
    float logit = strand_logits[i];
    uint bits = floatBitsToUint(logit);
    broken = broken || ((bits & 0x7f800000) == 0x7f800000 && bits != 0xff800000);
    if (logit > strand.largest) strand = Strand(logit, 0.0, logit, int(i * STRANDS + index));
  }
  if (settings.temperature != 0.0) {
    strand.score = LOWEST;
    // Code that runs once runs at the pace at which it is fetched, so this stays a loop. A few ids at a time
    // hide each other's latency.
    [[dont_unroll]] for (uint first = index; first < id_limit; first += 4 * STRANDS) {
      UNROLLED(i, 4) {
        uint id = first + i * STRANDS;
        float logit = logit_of(min(id, id_limit - 1));
        float score = id < id_limit ? score_of(logit, id) : LOWEST;
        strand.mass += id < id_limit ? mass_of(logit, strand.largest) : 0.0;
        if (score > strand.score) strand = Strand(strand.largest, strand.mass, score, int(id));
      }
    }
  }
  if (broken || id_limit == 0) strand.id = BROKEN;
  strands[row * STRANDS + index] = strand;
}
