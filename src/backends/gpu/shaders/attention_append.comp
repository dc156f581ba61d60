#version 450
// Stores the call's keys and values in their pages, a head to a team. For attention_matrix it also writes the
// queries out as f16.
#include "prelude.glsl"
#include "reduce.glsl"
#include "attention.glsl"

layout(constant_id = 10) const bool WITH_QUERIES = false;
OUTPUT(7, uint, pages);
OUTPUT(8, uint, queries);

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
    if (first + team != index) continue;

    if (kind == QUERIES) {
      FOR_EACH_PAIR(n, pair) queries[(row * HEADS + head) * HEAD_SIZE / 2 + pair] = pack_halves(pairs[n]);
      continue;
    }
    Sequence sequence = load_sequence(batch[row]);
    uint at = key_at(sequence, position_of(sequence, row), head) + (kind == VALUES ? VALUES_AFTER : 0);
    FOR_EACH_PAIR(n, pair) {
      if (NARROW) {
        pages[at / 2 + pair] = pack_halves(pairs[n]);
      } else {
        UNROLLED(i, 2) pages[at + 2 * pair + i] = floatBitsToUint(pairs[n][i]);
      }
    }
  }
}
