#version 450
// Adds up each token's answers, four features at a time.
#include "common/prelude.glsl"

layout(constant_id = 2) const uint ACTIVE = 2;
layout(constant_id = 3) const bool GROUPED = false;  // otherwise each route's row is its own number
layout(constant_id = 4) const bool RESIDUAL = false;
layout(constant_id = 5) const uint EXPERTS = 8;
layout(push_constant) uniform Parameters { uint count, row_quads; };
INPUT(0, vec4, answers);
INPUT(1, float, weights);
INPUT(2, uint, places);
INPUT(3, vec4, residual);
INPUT(4, uint, experts);
OUTPUT(5, vec4, y);

void main() {
  FOR_EACH(i, count) {
    vec4 sum = RESIDUAL ? residual[i] : vec4(0.0);
    UNROLLED(j, ACTIVE) {
      uint route = i / row_quads * ACTIVE + j;
      // Loaded in any case, so that no load waits for the test.
      vec4 share = weights[route] * answers[(GROUPED ? places[route] : route) * row_quads + i % row_quads];
      if (experts[route] < EXPERTS) sum += share;
    }
    y[i] = sum;
  }
}
