#version 450
// One head of one row to a work group. Each invocation scores a key, and then sums four features over those keys,
// with a running softmax.
#include "common/prelude.glsl"
#include "common/reduce.glsl"

layout(constant_id = 2) const uint HEAD_QUADS = 16;  // at most THREADS
layout(push_constant) uniform Parameters { uint rows, row_quads; int offsets; float scale; };
INPUT(0, vec4, q);
INPUT(1, vec4, k);
INPUT(2, vec4, v);
INPUT(3, vec4, r);
INPUT(4, vec4, content_bias);
INPUT(5, vec4, position_bias);
OUTPUT(6, vec4, y);

shared vec4 for_content[HEAD_QUADS], for_position[HEAD_QUADS];
shared float weights[THREADS];

void main() {
  uint head = gl_WorkGroupID.x * HEAD_QUADS, row = gl_WorkGroupID.y;
  uint mine = head + min(thread, HEAD_QUADS - 1);
  if (thread < HEAD_QUADS) {
    for_content[thread] = (q[row * row_quads + mine] + content_bias[mine]) * scale;
    for_position[thread] = (q[row * row_quads + mine] + position_bias[mine]) * scale;
  }
  barrier();

  float largest = LOWEST, total = 0.0;
  vec4 sum = vec4(0.0);
  for (uint first = 0; first < rows; first += THREADS) {
    uint count = min(THREADS, rows - first), key = first + thread;
    float score = LOWEST;
    if (thread < count) {
      uint offset = uint(clamp(offsets / 2 + int(row) - int(key), 0, offsets - 1));
      score = 0.0;
      UNROLLED(i, HEAD_QUADS) {
        score += dot(for_content[i], k[key * row_quads + head + i]) + dot(for_position[i], r[offset * row_quads + head + i]);
      }
    }
    float raised = max(largest, group_max(score));
    float fade = exp(largest - raised);
    largest = raised;
    weights[thread] = exp(score - largest);
    barrier();

    total *= fade;
    sum *= fade;
    for (uint j = 0; j < count; ++j) {
      total += weights[j];
      sum += weights[j] * v[(first + j) * row_quads + mine];
    }
  }
  if (thread < HEAD_QUADS) y[row * row_quads + mine] = sum / total;
}
