#version 450
// One head of one row to a work group, which is a single team. Each lane scores a key, and then sums its own
// features over those keys, with a running softmax.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "attention/attention.glsl"

PAGE_BUFFERS(restrict readonly, uint, pages);
PAGE_LOADER(uint, pages)
OUTPUT(16, vec2, y);

shared vec2 query[HEAD_SIZE / 2];
shared float weights[LANES];

vec2 load_pair(uint kind, uvec2 head, uint pair) {
  if (QUANTIZED) {
    uint codes = load_pages(head.y, head.x + pair / 2) >> (pair % 2 * 16);
    return dequantize(codes, load_pages(head.y, head.x + size_of(kind) / 4)).xy;
  }
  if (NARROW) return unpackHalf2x16(load_pages(head.y, head.x + pair));
  return uintBitsToFloat(uvec2(load_pages(head.y, head.x + 2 * pair), load_pages(head.y, head.x + 2 * pair + 1)));
}

void main() {
  uint head = gl_WorkGroupID.x, row = gl_WorkGroupID.y;
  uint kv_head = head / (HEADS / KV_HEADS);
  vec2 sums[LANE_PAIRS];
  load_head(QUERIES, row, head, sums);
  FOR_EACH_PAIR(n, pair, QUERIES) query[pair] = sums[n];
  UNROLLED(n, LANE_PAIRS) sums[n] = vec2(0.0);
  barrier();

  Sequence sequence = load_sequence(batch[row]);
  uvec2 keys = visible_keys(sequence, position_of(sequence, row));
  float largest = SINKS ? sink_of(head) : LOWEST, total = SINKS ? 1.0 : 0.0;
  for (uint first = keys.x; first < keys.y; first += LANES) {
    uint count = min(LANES, keys.y - first);
    float score = LOWEST;
    if (lane < count) {
      uvec2 at = head_at(KEYS, sequence, first + lane, kv_head);
      score = 0.0;
      for (uint pair = 0; pair < HEAD_SIZE / 2; ++pair) score += dot(query[pair], load_pair(KEYS, at, pair));
      score = capped(score);
      if (BIASED) score += bias_of(head, position_of(sequence, row), first + lane);
    }
    float raised = max(largest, group_max(score));
    float fade = exp2(largest - raised);
    largest = raised;
    weights[lane] = exp2(score - largest);
    barrier();

    total *= fade;
    FOR_EACH_PAIR(n, pair, VALUES) sums[n] *= fade;
    for (uint key = 0; key < count; ++key) {
      uvec2 at = head_at(VALUES, sequence, first + key, kv_head);
      total += weights[key];
      FOR_EACH_PAIR(n, pair, VALUES) sums[n] += weights[key] * load_pair(VALUES, at, pair);
    }
  }
  FOR_EACH_PAIR(n, pair, VALUES) y[(row * HEADS + head) * VALUE_SIZE / 2 + pair] = sums[n] / max(total, 1e-30);
}
