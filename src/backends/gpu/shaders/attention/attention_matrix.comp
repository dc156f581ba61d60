#version 450
// Flash attention on the matrix units, over narrow pages. A work group takes one head and a run of one sequence's
// rows, TILE_ROWS rows to a team, and walks through the keys a slab at a time. Which lane holds which element of a
// tile is the driver's secret, so the softmax works element by element: what belongs to a row is a tile too, with
// that value all along the row. Only a real jump in a row's scores needs its elements side by side.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "attention/attention.glsl"

layout(constant_id = 15) const uint TILE_ROWS = 16;
layout(constant_id = 16) const uint SLAB = 32;  // keys at a time; divides a page
layout(constant_id = 17) const bool LOCKSTEP = false;
layout(constant_id = 18) const uint TILE_COLUMNS = 16;
layout(constant_id = 19) const uint TILE_DEPTH = 16;
#include "products/matrix_units.glsl"

PAGE_BUFFERS(restrict readonly, uvec4, pages);
PAGE_BUFFERS(restrict readonly, uvec2, page_pairs);
#include "attention/page_words.glsl"
INPUT(16, uvec4, queries);  // from attention_append, with room for a work group's rows after the last
OUTPUT(17, vec4, y);

const uint HEAD_WORDS = HEAD_SIZE / 8, HEAD_TILES = HEAD_SIZE / TILE_COLUMNS, HEAD_STEPS = HEAD_SIZE / TILE_DEPTH;
const uint LOADS = (SLAB * HEAD_WORDS + THREADS - 1) / THREADS;
const uint SLAB_TILES = SLAB / TILE_COLUMNS;
// A run of keys is a whole number of tiles both as scores and as weights.
const uint RUN = TILE_COLUMNS > TILE_DEPTH ? TILE_COLUMNS : TILE_DEPTH;
const uint RUN_TILES = RUN / TILE_COLUMNS, RUN_STEPS = RUN / TILE_DEPTH;
// The padding spreads rows over the banks.
const uint KEY_STRIDE = HEAD_WORDS + 1, DESK_STRIDE = RUN / 4 + 1;

shared uvec4 keys[SLAB * KEY_STRIDE];
shared uvec4 values[SLAB * KEY_STRIDE];
shared uvec4 desks[TEAMS * TILE_ROWS * DESK_STRIDE];  // where each team lays a run's tiles out
shared float row_values[TEAMS * TILE_ROWS];
shared float numbers[16];

uvec4 keys_ahead[LOADS], values_ahead[LOADS];
Left query[HEAD_STEPS], weights[RUN_STEPS];
Sums scores[SLAB_TILES], sums[HEAD_TILES];
Sums largest, totals;  // a row's total is the sum of its elements

// Positions past the end were never written, and repeat the last one instead.
void load_ahead(Sequence sequence, uint kv_head, uint first, uint end) {
  uvec2 start = head_at(KEYS, sequence, first, kv_head);
  UNROLLED(n, LOADS) {
    uint i = n * THREADS + thread;
    uvec2 at = uvec2(start.x + min(i / HEAD_WORDS, min(SLAB, end - first) - 1) * KEY_WORDS, start.y);
    keys_ahead[n] = load_word(KEYS, at, i % HEAD_WORDS);
    values_ahead[n] = load_word(VALUES, at, i % HEAD_WORDS);
  }
}

void share_ahead() {
  UNROLLED(n, LOADS) {
    uint i = n * THREADS + thread;
    if ((n + 1) * THREADS > SLAB * HEAD_WORDS && i >= SLAB * HEAD_WORDS) continue;
    keys[i / HEAD_WORDS * KEY_STRIDE + i % HEAD_WORDS] = as_halves(keys_ahead[n]);
    values[i / HEAD_WORDS * KEY_STRIDE + i % HEAD_WORDS] = as_halves(values_ahead[n]);
  }
}

uint my_row() { return team * TILE_ROWS + lane % TILE_ROWS; }
uint desk_row(uint row) { return (team * TILE_ROWS + row) * DESK_STRIDE; }
#define FOR_EACH_ELEMENT(i) UNROLLED(i, totals.length())

// Each lane brings the value of my_row().
Sums along_rows(float value) {
  team_barrier();
  if (lane < TILE_ROWS) row_values[my_row()] = value;
  team_barrier();
  Sums tile;
  SPREAD(tile, row_values, team * TILE_ROWS, BY_COLUMN);
  return tile;
}

// The largest element of my_row(), or the sum of them all.
float reduce_row(Sums tile, bool maximum) {
  team_barrier();
  coopMatStore(tile, desks, desk_row(0), DESK_STRIDE, BY_ROW);
  team_barrier();
  vec4 four = vec4(maximum ? LOWEST : 0.0);
  UNROLLED(i, TILE_COLUMNS / 4) {
    vec4 more = uintBitsToFloat(desks[desk_row(lane % TILE_ROWS) + i]);
    four = maximum ? max(four, more) : four + more;
  }
  return maximum ? max(max(four.x, four.y), max(four.z, four.w)) : dot(four, vec4(1.0));
}

// Rounds a run of `scores` into `weights`, wherever the lanes hold their elements.
void convert_on_desk(uint run) {
  const uint ROW_WORDS = RUN / 8, WORDS = TILE_ROWS * ROW_WORDS, TURNS = (WORDS + LANES - 1) / LANES;
  team_barrier();
  UNROLLED(t, RUN_TILES) coopMatStore(scores[run * RUN_TILES + t], desks, desk_row(0) + t * TILE_COLUMNS / 4, DESK_STRIDE, BY_ROW);
  team_barrier();
  uvec4 words[TURNS];
  UNROLLED(n, TURNS) {
    uint i = (n * LANES + lane) % WORDS, at = desk_row(i % TILE_ROWS) + i / TILE_ROWS * 2;
    vec4 low = uintBitsToFloat(desks[at]), high = uintBitsToFloat(desks[at + 1]);
    words[n] = uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
  }
  team_barrier();
  UNROLLED(n, TURNS) {
    uint i = n * LANES + lane;
    if (i < WORDS) desks[desk_row(i % TILE_ROWS) + i / TILE_ROWS] = words[n];
  }
  team_barrier();
  UNROLLED(s, RUN_STEPS) coopMatLoad(weights[s], desks, desk_row(0) + s * DEPTH_WORDS, DESK_STRIDE, BY_ROW);
}

bool shapes_agree() { return TILE_COLUMNS == TILE_DEPTH && query[0].length() == totals.length(); }

// Whether every lane holds the same elements of a left tile as of a sum, as it does on many GPUs.
bool layouts_agree() {
  if (!shapes_agree()) return false;
  FOR_EACH_ELEMENT(i) scores[0][i] = float(i * LANES + lane);
  convert_on_desk(0);
  uint difference = 0;
  FOR_EACH_ELEMENT(i) difference |= packFloat2x16(f16vec2(weights[0][i])) ^ packHalf2x16(vec2(scores[0][i]));
  return subgroupMax(difference) == 0;
}

void score_slab() {
  UNROLLED(s, SLAB_TILES) scores[s] = Sums(0.0);
  UNROLLED(t, HEAD_STEPS) UNROLLED(s, SLAB_TILES) {
    Right key;
    coopMatLoad(key, keys, s * TILE_COLUMNS * KEY_STRIDE + t * DEPTH_WORDS, KEY_STRIDE, BY_COLUMN);
    scores[s] = coopMatMulAdd(query[t], key, scores[s]);
  }
  if (CAPPED) UNROLLED(s, SLAB_TILES) FOR_EACH_ELEMENT(i) scores[s][i] = capped(scores[s][i]);
}

// `position` is that of the team's first row.
void add_biases(uint first, uint head, uint position) {
  Sums down, across;
  SPREAD(down, numbers, 0, BY_COLUMN);
  SPREAD(across, numbers, 0, BY_ROW);
  UNROLLED(s, SLAB_TILES) FOR_EACH_ELEMENT(i) {
    scores[s][i] += bias_of(head, position + uint(down[i]), first + s * TILE_COLUMNS + uint(across[i]));
  }
}

void hide_keys(uint first, uvec2 visible) {
  Sums across, starts = along_rows(float(int(visible.x - first))), ends = along_rows(float(int(visible.y - first)));
  SPREAD(across, numbers, 0, BY_ROW);
  UNROLLED(s, SLAB_TILES) FOR_EACH_ELEMENT(i) {
    float key = float(s * TILE_COLUMNS) + across[i];
    scores[s][i] = key < starts[i] || key >= ends[i] ? 2.0 * LOWEST : scores[s][i];
  }
}

// Weights up to 2^8 are as precise as those up to 1, so the sums are rescaled only for a real jump.
void follow_jumps() {
  Sums tops = largest;
  UNROLLED(s, SLAB_TILES) FOR_EACH_ELEMENT(i) tops[i] = max(tops[i], scores[s][i]);
  float jump = 0.0;
  FOR_EACH_ELEMENT(i) jump = max(jump, tops[i] - largest[i]);
  if (subgroupMax(uint(jump > 8.0)) == 0) return;
  Sums raised = along_rows(reduce_row(tops, true)), fade = largest;
  FOR_EACH_ELEMENT(i) fade[i] = exp2(largest[i] - raised[i]);
  largest = raised;
  totals = totals * fade;
  UNROLLED(t, HEAD_TILES) sums[t] = sums[t] * fade;
}

void sum_slab(bool in_place) {
  UNROLLED(run, SLAB / RUN) {
    UNROLLED(t, RUN_TILES) {
      uint s = run * RUN_TILES + t;
      FOR_EACH_ELEMENT(i) scores[s][i] = fast_exp2(scores[s][i] - largest[i]);
      totals += scores[s];
    }
    if (in_place) {
      FOR_EACH_ELEMENT(i) weights[0][i] = float16_t(scores[run][i]);
    } else {
      convert_on_desk(run);
    }
    UNROLLED(s, RUN_STEPS) UNROLLED(t, HEAD_TILES) {
      Right value;
      coopMatLoad(value, values, (run * RUN + s * TILE_DEPTH) * KEY_STRIDE + t * COLUMN_WORDS, KEY_STRIDE, BY_ROW);
      sums[t] = coopMatMulAdd(weights[s], value, sums[t]);
    }
  }
}

void normalize_rows(uint head) {
  float total = reduce_row(totals, false);
  if (SINKS) total += exp2(min(sink_of(head) - reduce_row(largest, true), 100.0));
  Sums factors = along_rows(1.0 / max(total, 1e-30));
  UNROLLED(t, HEAD_TILES) sums[t] = sums[t] * factors;
}

void store_rows(uint first_row, uint count, uint head) {
  const uint ROW_QUADS = HEADS * HEAD_SIZE / 4;
  UNROLLED(t, HEAD_TILES) {
    uint corner = first_row * ROW_QUADS + (head * HEAD_SIZE + t * TILE_COLUMNS) / 4;
    if (count >= TILE_ROWS) {
      coopMatStore(sums[t], y, corner, ROW_QUADS, BY_ROW);
      continue;
    }
    team_barrier();
    coopMatStore(sums[t], desks, desk_row(0), DESK_STRIDE, BY_ROW);
    team_barrier();
    UNROLLED(i, TILE_COLUMNS / 4) {
      if (lane < count) y[corner + lane * ROW_QUADS + i] = uintBitsToFloat(desks[desk_row(lane) + i]);
    }
  }
}

void main() {
  prepare_tiles();
  uint head = gl_WorkGroupID.x, kv_head = head / (HEADS / KV_HEADS);
  Sequence sequence = load_sequence(gl_WorkGroupID.z);
  // Later rows see more keys, so they start first.
  uint group_row = (gl_NumWorkGroups.y - 1 - gl_WorkGroupID.y) * TEAMS * TILE_ROWS;
  if (group_row >= sequence.rows) return;  // the whole work group, so no barrier is left waiting
  uint team_row = group_row + team * TILE_ROWS;
  uint last = sequence.position + sequence.rows - 1;
  uint first = visible_keys(sequence, sequence.position + group_row).x / SLAB * SLAB;
  uint end = visible_keys(sequence, min(sequence.position + group_row + TEAMS * TILE_ROWS - 1, last)).y;
  uint team_end = visible_keys(sequence, min(sequence.position + team_row + TILE_ROWS - 1, last)).y;
  uvec2 visible = visible_keys(sequence, min(sequence.position + group_row + my_row(), last));
  // Rows past the sequence's end hold anything, and see nothing.
  if (group_row + my_row() >= sequence.rows) visible = uvec2(0);
  uvec2 seen_by_all = uvec2(subgroupMax(visible.x), subgroupMin(visible.y));

  // Never true. The validation layers misjudge a buffer that only coopMatLoad reads.
  if (splits == 0) y[0] = vec4(queries[0]);
  if (first < end) load_ahead(sequence, kv_head, first, end);
  UNROLLED(t, HEAD_STEPS) {
    uint at = ((sequence.first_row + team_row) * HEADS + head) * HEAD_WORDS + t * DEPTH_WORDS;
    coopMatLoad(query[t], queries, at, HEADS * HEAD_WORDS, BY_ROW);
  }
  for (uint i = thread; i < 16; i += THREADS) numbers[i] = float(i);
  UNROLLED(t, HEAD_TILES) sums[t] = Sums(0.0);
  largest = Sums(LOWEST);
  totals = Sums(0.0);
  bool in_place = layouts_agree();
  [[dont_unroll]] for (; first < end; first += SLAB) {
    barrier();
    share_ahead();
    barrier();
    if (first + SLAB < end) load_ahead(sequence, kv_head, first + SLAB, end);
    if (first >= team_end) continue;
    score_slab();
    if (BIASED) add_biases(first, head, sequence.position + team_row);
    if (first < seen_by_all.x || first + SLAB > seen_by_all.y) hide_keys(first, visible);
    follow_jumps();
    // Apart, each is one stretch of code, whose loads and products overlap the exponentials.
    if (shapes_agree() && in_place) {
      sum_slab(true);
    } else {
      sum_slab(false);
    }
  }
  normalize_rows(head);
  if (team_row < sequence.rows) store_rows(sequence.first_row + team_row, sequence.rows - team_row, head);
}
