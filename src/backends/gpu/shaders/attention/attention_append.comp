#version 450
// Stores the call's keys and values in their pages, a head to a team. For attention_matrix it also writes the
// queries out as f16.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "attention/attention.glsl"

layout(constant_id = 10) const bool WITH_QUERIES = false;
OUTPUT(7, uint, pages);
OUTPUT(8, uint, queries);

// A word of codes takes two lanes' features.
shared vec2 staged[QUANTIZED ? TEAMS * HEAD_SIZE / 2 : 1];

void store_quantized(uint start) {
  uint mine = team * HEAD_SIZE / 2;
  vec2 sizes = vec2(1e-30);
  bool finite = true;
  for (uint pair = 0; pair < HEAD_SIZE / 2; ++pair) {
    sizes = max(sizes, abs(staged[mine + pair]));
    finite = finite && all(lessThan(floatBitsToUint(staged[mine + pair]) & 0x7fffffff, uvec2(0x7f800000)));
  }
  float scale = max(sizes.x, sizes.y) / 127.0;
  for (uint word = lane; word < HEAD_SIZE / 4; word += LANES) {
    vec4 levels = roundEven(vec4(staged[mine + 2 * word], staged[mine + 2 * word + 1]) / scale);
    ivec4 bytes = (ivec4(levels) & 0xff) << ivec4(0, 8, 16, 24);
    pages[start + word] = bytes.x | bytes.y | bytes.z | bytes.w;
  }
  if (lane == 0) pages[start + HEAD_SIZE / 4] = finite ? floatBitsToUint(scale) : 0x7fc00000;
}

void main() {
  const uint QUERY_HEADS = WITH_QUERIES ? HEADS : 0;
  const uint ROW_HEADS = QUERY_HEADS + (APPENDS ? 2 * KV_HEADS : 0);
  for (uint first = gl_WorkGroupID.x * TEAMS; first < rows * ROW_HEADS; first += gl_NumWorkGroups.x * TEAMS) {
    uint index = min(first + team, rows * ROW_HEADS - 1);
    uint row = index / ROW_HEADS, head = index % ROW_HEADS, kind = QUERIES;
    if (head >= QUERY_HEADS) {
      kind = KEYS + (head - QUERY_HEADS) / KV_HEADS;
      head = (head - QUERY_HEADS) % KV_HEADS;
    }
    vec2 pairs[LANE_PAIRS];
    load_head(kind, row, head, pairs);
    if (QUANTIZED) {
      barrier();
      FOR_EACH_PAIR(n, pair) staged[team * HEAD_SIZE / 2 + pair] = pairs[n];
      barrier();
    }
    if (first + team != index) continue;

    if (kind == QUERIES) {
      FOR_EACH_PAIR(n, pair) queries[(row * HEADS + head) * HEAD_SIZE / 2 + pair] = pack_halves(pairs[n]);
      continue;
    }
    Sequence sequence = load_sequence(batch[row]);
    uint at = key_at(sequence, position_of(sequence, row), head) + (kind == VALUES ? VALUES_AFTER : 0);
    if (QUANTIZED) {
      store_quantized(at / HEAD_SIZE * QUANTIZED_WORDS);
      continue;
    }
    FOR_EACH_PAIR(n, pair) {
      if (NARROW) {
        pages[at / 2 + pair] = pack_halves(pairs[n]);
      } else {
        UNROLLED(i, 2) pages[at + 2 * pair + i] = floatBitsToUint(pairs[n][i]);
      }
    }
  }
}
