#version 450
// One head of one row to a work group, which is a single team. Each lane scores a key, and then sums its own
// features over those keys, with a running softmax.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "attention/attention.glsl"

INPUT(7, uint, pages);
OUTPUT(8, vec2, y);

shared vec2 query[HEAD_SIZE / 2];
shared float weights[LANES];

vec2 load_pair(uint at) {
  if (QUANTIZED) {
    uint start = at / HEAD_SIZE * QUANTIZED_WORDS;
    return dequantize(pages[start + at % HEAD_SIZE / 4] >> at % 4 * 8, pages[start + HEAD_SIZE / 4]).xy;
  }
  return NARROW ? unpackHalf2x16(pages[at / 2]) : uintBitsToFloat(uvec2(pages[at], pages[at + 1]));
}

void main() {
  uint head = gl_WorkGroupID.x, row = gl_WorkGroupID.y;
  uint kv_head = head / (HEADS / KV_HEADS);
  vec2 sums[LANE_PAIRS];
  load_head(QUERIES, row, head, sums);
  FOR_EACH_PAIR(n, pair) {
    query[pair] = sums[n];
    sums[n] = vec2(0.0);
  }
  barrier();

  Sequence sequence = load_sequence(batch[row]);
  uvec2 keys = visible_keys(sequence, position_of(sequence, row));
  float largest = LOWEST, total = 0.0;
  for (uint first = keys.x; first < keys.y; first += LANES) {
    uint count = min(LANES, keys.y - first);
    float score = LOWEST;
    if (lane < count) {
      uint at = key_at(sequence, first + lane, kv_head);
      score = 0.0;
      for (uint pair = 0; pair < HEAD_SIZE / 2; ++pair) score += dot(query[pair], load_pair(at + 2 * pair));
    }
    float raised = max(largest, group_max(score));
    float fade = exp2(largest - raised);
    largest = raised;
    weights[lane] = exp2(score - largest);
    barrier();

    total *= fade;
    FOR_EACH_PAIR(n, pair) sums[n] *= fade;
    for (uint key = 0; key < count; ++key) {
      uint at = key_at(sequence, first + key, kv_head) + VALUES_AFTER;
      total += weights[key];
      FOR_EACH_PAIR(n, pair) sums[n] += weights[key] * load_pair(at + 2 * pair);
    }
  }
  FOR_EACH_PAIR(n, pair) y[(row * HEADS + head) * HEAD_SIZE / 2 + pair] = sums[n] / max(total, 1e-30);
}
