#version 450
// An invocation slides along RUN rows of one channel. Only the first run of a sequence reads the slot, so it
// is also the one that rewrites it.
#include "common/prelude.glsl"
#include "common/activation.glsl"

layout(constant_id = 2) const uint SIZE = 4;
layout(constant_id = 3) const uint ACTIVATION = 0;
layout(constant_id = 4) const uint RUN = 16;  // at least HELD
const uint HELD = SIZE - 1;

layout(push_constant) uniform Parameters { uint records_at, channels; };
INPUT(0, float, x);
INPUT(1, float, taps);
INPUT(2, uint, batch);
layout(binding = 3) restrict buffer slots_block { float slots[]; };
OUTPUT(4, float, y);
#include "common/batch.glsl"

Sequence sequence;
uint channel;

uint held_at(uint index) { return (sequence.slot * HELD + index) * channels + channel; }

// Counts through the rows in the slot, and then this call's.
float load_input(uint index) {
  if (index >= HELD) return x[(sequence.first_row + index - HELD) * channels + channel];
  return sequence.position == 0 ? 0.0 : slots[held_at(index)];
}

void main() {
  sequence = load_sequence(gl_WorkGroupID.z);
  channel = gl_GlobalInvocationID.x;
  uint first = gl_WorkGroupID.y * RUN;
  if (channel >= channels || first >= sequence.rows) return;

  float weights[SIZE], window[SIZE];
  UNROLLED(i, SIZE) weights[i] = taps[i * channels + channel];
  UNROLLED(i, HELD) window[i + 1] = load_input(first + i);
  for (uint row = first; row < min(first + RUN, sequence.rows); ++row) {
    UNROLLED(i, HELD) window[i] = window[i + 1];
    window[HELD] = load_input(row + HELD);
    float sum = 0.0;
    UNROLLED(i, SIZE) sum += weights[i] * window[i];
    y[(sequence.first_row + row) * channels + channel] = activate(ACTIVATION, sum);
  }
  if (first > 0) return;
  UNROLLED(i, HELD) window[i] = load_input(sequence.rows + i);
  UNROLLED(i, HELD) slots[held_at(i)] = window[i];
}
