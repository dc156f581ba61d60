#version 450
// A work group takes one row.
#include "common/prelude.glsl"
#include "common/reduce.glsl"

layout(push_constant) uniform Parameters { uint vocabulary; };
INPUT(0, float, logits);
INPUT(1, int, starts);
OUTPUT(2, uint, result);

void main() {
  uint base = gl_WorkGroupID.y * vocabulary;
  uint start = uint(clamp(starts[gl_WorkGroupID.y], 0, int(vocabulary)));
  float head = LOWEST, tail = LOWEST, mass = 0.0;
  for (uint id = thread; id < start; id += THREADS) head = max(head, logits[base + id]);
  for (uint id = start + thread; id < vocabulary; id += THREADS) tail = max(tail, logits[base + id]);
  head = group_max(head);
  tail = group_max(tail);
  for (uint id = start + thread; id < vocabulary; id += THREADS) mass += exp(max(logits[base + id] - tail, -200.0));
  mass = group_sum(mass);
  uint forbidden = tail > LOWEST && tail + log(mass) > head ? start : 0u;
  for (uint id = thread; id < vocabulary; id += THREADS)
    result[base + id] = id < forbidden ? 0xff800000u : floatBitsToUint(logits[base + id]);
}
