#version 450
// Joins the splits of attention_decode.
#include "common/prelude.glsl"

layout(constant_id = 2) const uint HEAD_SIZE = 64;
layout(constant_id = 3) const uint SPLITS = 2;
layout(push_constant) uniform Parameters { uint count; };
INPUT(0, float, parts);  // each is a head's sums, its largest score and its total weight
OUTPUT(1, float, y);

void main() {
  FOR_EACH(i, count) {
    vec3 mine[SPLITS];
    float largest = LOWEST;
    UNROLLED(split, SPLITS) {
      uint at = (i / HEAD_SIZE * SPLITS + split) * (HEAD_SIZE + 2);
      mine[split] = vec3(parts[at + i % HEAD_SIZE], parts[at + HEAD_SIZE + 1], parts[at + HEAD_SIZE]);
      largest = max(largest, mine[split].z);
    }
    vec2 merged = vec2(0.0);
    UNROLLED(split, SPLITS) merged += mine[split].xy * exp2(mine[split].z - largest);
    y[i] = merged.x / max(merged.y, 1e-30);
  }
}
