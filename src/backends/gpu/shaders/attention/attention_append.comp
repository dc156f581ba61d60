#version 450
// Stores the call's keys and values in their pages, a head to a team. For attention_matrix it also writes the
// queries out as f16.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "attention/attention.glsl"

layout(constant_id = 15) const bool WITH_QUERIES = false;
PAGE_BUFFERS(restrict writeonly, uint, pages);
PAGE_STORER(uint, pages)
OUTPUT(16, uint, queries);

// A word of codes takes two lanes' features.
shared vec2 staged[QUANTIZED ? TEAMS * LARGER_SIZE / 2 : 1];

void store_quantized(uvec2 at, uint size) {
  uint mine = team * LARGER_SIZE / 2;
  uint largest = 0;
  for (uint pair = 0; pair < size / 2; ++pair) largest = max(largest, largest_size(staged[mine + pair]));
  uint scale = scale_for(largest);
  for (uint word = lane; word < size / 4; word += LANES) {
    store_pages(at.y, at.x + word, quantize(vec4(staged[mine + 2 * word], staged[mine + 2 * word + 1]), scale));
  }
  if (lane == 0) store_pages(at.y, at.x + size / 4, scale);
}

void main() {
  const uint QUERY_HEADS = WITH_QUERIES ? HEADS : 0;
  const uint ROW_HEADS = QUERY_HEADS + (APPENDS ? STORED_KINDS * KV_HEADS : 0);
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
      FOR_EACH_PAIR(n, pair, kind) staged[team * LARGER_SIZE / 2 + pair] = pairs[n];
      barrier();
    }
    if (first + team != index) continue;

    if (kind == QUERIES) {
      FOR_EACH_PAIR(n, pair, kind) queries[(row * HEADS + head) * HEAD_SIZE / 2 + pair] = pack_halves(pairs[n]);
      continue;
    }
    Sequence sequence = load_sequence(batch[row]);
    uvec2 at = head_at(kind, sequence, position_of(sequence, row), head);
    if (QUANTIZED) {
      store_quantized(at, size_of(kind));
      continue;
    }
    FOR_EACH_PAIR(n, pair, kind) {
      if (NARROW) {
        store_pages(at.y, at.x + pair, pack_halves(pairs[n]));
      } else {
        UNROLLED(i, 2) store_pages(at.y, at.x + 2 * pair + i, floatBitsToUint(pairs[n][i]));
      }
    }
  }
}
