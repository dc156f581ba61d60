#version 450
// Attention for few rows over narrow pages, where reading the keys is the work. A work group takes one row, some
// query heads that share their keys, and a share of those keys. A few lanes (a "cluster") hold one key and its
// value, eight features each, and every cluster keeps its own running softmax until the end.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "attention/attention.glsl"

layout(constant_id = 15) const uint GROUP_HEADS = 1;
layout(constant_id = 16) const uint CLUSTER = 8;  // a power of two, at most LANES
// Whether this kernel stores the row's own key and value, which saves a dispatch. No other row may need them.
layout(constant_id = 17) const bool STORES = false;
layout(constant_id = 18) const uint DEPTH = 2;  // keys that a cluster asks for at once

PAGE_BUFFERS(restrict, uvec4, pages);
PAGE_BUFFERS(restrict, uvec2, page_pairs);  // the same memory; a pipeline uses only one of the two
PAGE_STORER(uvec4, pages)
PAGE_STORER(uvec2, page_pairs)
#include "attention/page_words.glsl"
// The result, or with several splits their parts: [rows, heads, splits, HEAD_SIZE + 2].
OUTPUT(16, float, y);

const uint HEAD_WORDS = HEAD_SIZE / 8;
const uint LANE_WORDS = (HEAD_WORDS + CLUSTER - 1) / CLUSTER;
const uint CLUSTERS = THREADS / CLUSTER;

shared vec2 heads[(GROUP_HEADS + 2) * HEAD_SIZE / 2];  // the queries, the new key and the new value
shared vec4 team_sums[TEAMS * GROUP_HEADS * HEAD_SIZE / 4];
shared vec2 team_softmax[TEAMS * GROUP_HEADS];

struct Entry {
  uvec4 key[LANE_WORDS], value[LANE_WORDS];
};
Entry ahead[DEPTH];
vec4 query[GROUP_HEADS][2 * LANE_WORDS], sums[GROUP_HEADS][2 * LANE_WORDS];
float largest[GROUP_HEADS], total[GROUP_HEADS];

// Lanes beyond the head repeat its last word, with a query of zero.
bool has_word(uint w) { return HEAD_WORDS % CLUSTER == 0 || w * CLUSTER + lane % CLUSTER < HEAD_WORDS; }
uint my_word(uint w) { return min(w * CLUSTER + lane % CLUSTER, HEAD_WORDS - 1); }

// The new key or value, as its page will hold it. A whole team calls this.
uvec4 shared_word(uint head, uint w) {
  uint start = head * HEAD_SIZE / 2, at = start + 4 * my_word(w);
  if (!QUANTIZED) return uvec4(pack_halves(heads[at]), pack_halves(heads[at + 1]), pack_halves(heads[at + 2]), pack_halves(heads[at + 3]));
  uint size = 0;
  FOR_EACH_PAIR(n, pair, KEYS) size = max(size, largest_size(heads[start + pair]));
  uint step = scale_for(subgroupMax(size));
  return uvec4(quantize(vec4(heads[at], heads[at + 1]), step), quantize(vec4(heads[at + 2], heads[at + 3]), step), step, 0);
}

void store_word(uint kind, uvec2 key, uint index, uvec4 word) {
  uint start = key.x + (kind == VALUES ? VALUES_AFTER : 0);
  if (!QUANTIZED) store_pages(key.y, start / 4 + index, word);
  if (QUANTIZED) store_page_pairs(key.y, start / 2 + index, word.xy);
  if (QUANTIZED && index == 0) store_page_pairs(key.y, start / 2 + HEAD_SIZE / 8, word.zw);
}

void load_ahead(Sequence sequence, uint kv_head, uint first, uint end) {
  UNROLLED(d, DEPTH) {
    uvec2 at = head_at(KEYS, sequence, min(first + d * CLUSTERS + thread / CLUSTER, end - 1), kv_head);
    UNROLLED(w, LANE_WORDS) {
      ahead[d].key[w] = load_word(KEYS, at, my_word(w));
      ahead[d].value[w] = HAS_VALUES ? load_word(VALUES, at, my_word(w)) : ahead[d].key[w];
    }
  }
}

// Takes in the entries, of which those from `first` to just before `end` are real.
void attend(Entry entries[DEPTH], uint first, uint end) {
  UNROLLED(h, GROUP_HEADS) {
    float scores[DEPTH];
    float raised = largest[h];
    UNROLLED(d, DEPTH) {
      float score = 0.0;
      UNROLLED(i, 2 * LANE_WORDS) score += dot(query[h][i], widen(entries[d].key[i / 2], i % 2));
      [[unroll]] for (uint reach = 1; reach < CLUSTER; reach *= 2) score += subgroupShuffleXor(score, reach);
      scores[d] = first + d * CLUSTERS + thread / CLUSTER < end ? capped(score * scale_of(entries[d].key[0])) : 2.0 * LOWEST;
      raised = max(raised, scores[d]);
    }
    float fade = fast_exp2(largest[h] - raised);
    largest[h] = raised;
    total[h] *= fade;
    UNROLLED(i, 2 * LANE_WORDS) sums[h][i] *= fade;
    UNROLLED(d, DEPTH) {
      float weight = fast_exp2(scores[d] - raised);
      total[h] += weight;
      weight *= scale_of(entries[d].value[0]);
      UNROLLED(i, 2 * LANE_WORDS) sums[h][i] += weight * widen(entries[d].value[i / 2], i % 2);
    }
  }
}

void merge_clusters() {
  UNROLLED(h, GROUP_HEADS) {
    float raised = subgroupMax(largest[h]);
    float fade = exp2(largest[h] - raised);
    total[h] *= fade;
    UNROLLED(i, 2 * LANE_WORDS) sums[h][i] *= fade;
    [[unroll]] for (uint reach = CLUSTER; reach < LANES; reach *= 2) {
      total[h] += subgroupShuffleXor(total[h], reach);
      UNROLLED(i, 2 * LANE_WORDS) sums[h][i] += subgroupShuffleXor(sums[h][i], reach);
    }
    uint slot = team * GROUP_HEADS + h;
    if (lane == 0) team_softmax[slot] = vec2(raised, total[h]);
    UNROLLED(i, 2 * LANE_WORDS) {
      if (lane < CLUSTER && has_word(i / 2)) team_sums[slot * HEAD_SIZE / 4 + 2 * my_word(i / 2) + i % 2] = sums[h][i];
    }
  }
}

void merge_teams(uint row, uint first_head, uint split) {
  for (uint i = thread; i < GROUP_HEADS * HEAD_SIZE; i += THREADS) {
    uint h = i / HEAD_SIZE, feature = i % HEAD_SIZE;
    float raised = LOWEST, weights = 0.0, sum = 0.0;
    UNROLLED(t, TEAMS) raised = max(raised, team_softmax[t * GROUP_HEADS + h].x);
    if (SINKS && split == 0) {
      raised = max(raised, sink_of(first_head + h));
      weights = exp2(sink_of(first_head + h) - raised);
    }
    UNROLLED(t, TEAMS) {
      vec2 softmax = team_softmax[t * GROUP_HEADS + h];
      float fade = exp2(softmax.x - raised);
      weights += fade * softmax.y;
      sum += fade * team_sums[(t * GROUP_HEADS * HEAD_SIZE + i) / 4][i % 4];
    }
    uint head = row * HEADS + first_head + h;
    if (splits == 1) {
      y[head * HEAD_SIZE + feature] = sum / max(weights, 1e-30);
      continue;
    }
    uint at = (head * splits + split) * (HEAD_SIZE + 2);
    y[at + feature] = sum;
    if (feature < 2) y[at + HEAD_SIZE + feature] = feature == 0 ? raised : weights;
  }
}

void main() {
  uint first_head = gl_WorkGroupID.x * GROUP_HEADS, split = gl_WorkGroupID.y, row = gl_WorkGroupID.z;
  uint kv_head = first_head / (HEADS / KV_HEADS);
  bool takes_new = STORES && split == splits - 1;
  Sequence sequence = load_sequence(STORES ? row : batch[row]);
  uint position = position_of(sequence, row);
  uvec2 keys = visible_keys(sequence, position) - uvec2(0, STORES ? 1 : 0);
  uint share = (keys.y - keys.x + splits - 1) / splits;
  uint first = keys.x + split * share, end = min(first + share, keys.y);
  if (first < end) load_ahead(sequence, kv_head, first, end);

  for (uint h = team; h < GROUP_HEADS + (takes_new ? STORED_KINDS : 0); h += TEAMS) {
    vec2 pairs[LANE_PAIRS];
    load_head(h < GROUP_HEADS ? QUERIES : KEYS + h - GROUP_HEADS, row, h < GROUP_HEADS ? first_head + h : kv_head, pairs);
    FOR_EACH_PAIR(n, pair, KEYS) heads[h * HEAD_SIZE / 2 + pair] = pairs[n];
  }
  barrier();
  UNROLLED(h, GROUP_HEADS) {
    largest[h] = LOWEST;
    total[h] = 0.0;
    UNROLLED(i, 2 * LANE_WORDS) {
      uint pair = h * HEAD_SIZE / 2 + 4 * my_word(i / 2) + 2 * (i % 2);
      query[h][i] = has_word(i / 2) ? vec4(heads[pair], heads[pair + 1]) : vec4(0.0);
      sums[h][i] = vec4(0.0);
    }
  }

  if (takes_new && team == 0) {
    Entry fresh[DEPTH];
    uvec2 at = head_at(KEYS, sequence, position, kv_head);
    UNROLLED(w, LANE_WORDS) {
      fresh[0].key[w] = shared_word(GROUP_HEADS, w);
      fresh[0].value[w] = shared_word(GROUP_HEADS + STORED_KINDS - 1, w);
      if (first_head % (HEADS / KV_HEADS) != 0 || lane >= CLUSTER || !has_word(w)) continue;
      store_word(KEYS, at, my_word(w), fresh[0].key[w]);
      if (HAS_VALUES) store_word(VALUES, at, my_word(w), fresh[0].value[w]);
    }
    UNROLLED(d, DEPTH) UNROLLED(w, LANE_WORDS) {
      fresh[d].key[w] = fresh[0].key[w];
      fresh[d].value[w] = fresh[0].value[w];
    }
    attend(fresh, 0, 1);
  }
  for (; first < end; first += DEPTH * CLUSTERS) {
    Entry entries[DEPTH];
    UNROLLED(d, DEPTH) UNROLLED(w, LANE_WORDS) {
      entries[d].key[w] = ahead[d].key[w];
      entries[d].value[w] = ahead[d].value[w];
    }
    if (first + DEPTH * CLUSTERS < end) load_ahead(sequence, kv_head, first + DEPTH * CLUSTERS, end);
    attend(entries, first, end);
  }
  merge_clusters();
  barrier();
  merge_teams(row, first_head, split);
}
