#version 450
// A work group normalises one run of features at a time.
#include "common/prelude.glsl"
#include "common/reduce.glsl"

layout(constant_id = 2) const bool CENTRED = false;
layout(constant_id = 3) const bool SHIFTED = false;
layout(push_constant) uniform Parameters { uint runs, size; float epsilon; };
INPUT(0, float, x);
INPUT(1, float, gain);
INPUT(2, float, shift);
OUTPUT(3, float, y);

void main() {
  for (uint run = gl_WorkGroupID.x; run < runs; run += gl_NumWorkGroups.x) {
    uint start = run * size;
    float mean = 0.0, square = 0.0;
    if (CENTRED) {
      for (uint i = thread; i < size; i += THREADS) mean += x[start + i];
      mean = group_sum(mean) / float(size);
    }
    for (uint i = thread; i < size; i += THREADS) square += (x[start + i] - mean) * (x[start + i] - mean);
    float factor = inversesqrt(group_sum(square) / float(size) + epsilon);
    for (uint i = thread; i < size; i += THREADS) {
      y[start + i] = (x[start + i] - mean) * factor * gain[i] + (SHIFTED ? shift[i] : 0.0);
    }
  }
}
