#version 450
// The gated delta rule in its chunked form. The columns of a head's state do not affect one another, so a work
// group takes COLUMNS of them, and keeps them in registers from the first token to the last: each invocation
// has a part of one column. With S the state before a chunk, token t of the chunk writes and reads
//   u[t] = strength[t] * (v[t] - kept[t] * k[t] S - sum over s < t of left(t, s) * (k[t] . k[s]) * u[s])
//   y[t] = kept[t] * q[t] S + sum over s <= t of left(t, s) * (q[t] . k[s]) * u[s]
// where left(t, s) is the product of the decays after s up to t, and kept[t] that of all up to t. Only the
// short sums wait for one another. Decoding is a chunk of one.
#include "common/prelude.glsl"
#include "common/activation.glsl"

layout(constant_id = 2) const uint KEY_SIZE = 128;
layout(constant_id = 3) const uint VALUE_SIZE = 128;
layout(constant_id = 4) const uint KEY_HEADS = 1;
layout(constant_id = 5) const uint HEADS = 1;
layout(constant_id = 6) const uint CHUNK = 1;
layout(constant_id = 7) const uint COLUMNS = 32;

const uint PARTS = THREADS / COLUMNS;
const uint PART_QUADS = (KEY_SIZE + 4 * PARTS - 1) / (4 * PARTS);
const uint QUADS = PART_QUADS * PARTS;
const uint STRIDE = QUADS + 1;  // the padding spreads rows over the banks
const uint KEY_WIDTH = KEY_HEADS * KEY_SIZE, VALUE_WIDTH = HEADS * VALUE_SIZE;
const uint QKV_WIDTH = 2 * KEY_WIDTH + VALUE_WIDTH;
const uint LOADS = (CHUNK * QUADS + THREADS - 1) / THREADS, VALUE_LOADS = (CHUNK + PARTS - 1) / PARTS;

layout(push_constant) uniform Parameters { uint records_at, slot_floats; float length_epsilon; };
INPUT(0, float, qkv);
INPUT(1, float, ba);
INPUT(2, float, rate);
INPUT(3, float, bias);
INPUT(4, uint, batch);
layout(binding = 5) restrict buffer slots_block { float slots[]; };
OUTPUT(6, float, y);
#include "common/batch.glsl"

// Wherever a vec2 holds a pair, x is for the key and y for the query. Both are used as they come, and their
// lengths are divided out of the products.
shared vec4 keys[CHUNK * STRIDE], queries[CHUNK * STRIDE];
shared float values[CHUNK * COLUMNS];
shared float decays[CHUNK], strengths[CHUNK];
shared vec2 inverse_lengths[CHUNK];
shared vec2 overlaps[CHUNK * CHUNK];  // left(t, s) times the product with k[s]
shared vec2 recalls[CHUNK * THREADS];

#define head gl_WorkGroupID.y
#define part (thread / COLUMNS)
#define column (gl_WorkGroupID.x * COLUMNS + thread % COLUMNS)

float head_rate = rate[head], head_bias = bias[head];
vec4 state[PART_QUADS];
// The next chunk, on its way while this one is worked on.
vec4 keys_ahead[LOADS], queries_ahead[LOADS];
float values_ahead[VALUE_LOADS];
vec2 ba_ahead;

// Rows past the end repeat the last, and are given no strength and no decay.
void load_ahead(uint first, uint end) {
  UNROLLED(n, LOADS) UNROLLED(j, 4) {
    uint i = n * THREADS + thread, feature = i % QUADS * 4 + j;
    uint at = min(first + i / QUADS, end - 1) * QKV_WIDTH + head / (HEADS / KEY_HEADS) * KEY_SIZE + feature;
    queries_ahead[n][j] = feature < KEY_SIZE ? qkv[at] : 0.0;
    keys_ahead[n][j] = feature < KEY_SIZE ? qkv[at + KEY_WIDTH] : 0.0;
  }
  UNROLLED(n, VALUE_LOADS) {
    uint start = min(first + n * PARTS + part, end - 1) * QKV_WIDTH + 2 * KEY_WIDTH + head * VALUE_SIZE;
    values_ahead[n] = qkv[start + min(column, VALUE_SIZE - 1)];
  }
  uint at = min(first + thread % CHUNK, end - 1) * 2 * HEADS + head;
  ba_ahead = vec2(ba[at], ba[at + HEADS]);
}

// GLSL has no log1p, and its log is too coarse near 1.
float softplus(float x) {
  float small = exp(-abs(x)), ratio = small / (2.0 + small), square = ratio * ratio;
  float series = 1.0 / 13.0;
  UNROLLED(i, 6) series = series * square + 1.0 / float(11 - 2 * i);
  return max(x, 0.0) + 2.0 * ratio * series;
}

void share_ahead(uint count) {
  UNROLLED(n, LOADS) {
    uint i = n * THREADS + thread;
    if (i >= CHUNK * QUADS) continue;
    keys[i / QUADS * STRIDE + i % QUADS] = keys_ahead[n];
    queries[i / QUADS * STRIDE + i % QUADS] = queries_ahead[n];
  }
  UNROLLED(n, VALUE_LOADS) if (n * PARTS + part < CHUNK) values[n * THREADS + thread] = values_ahead[n];
  if (thread >= CHUNK) return;
  strengths[thread] = thread < count ? sigmoid(ba_ahead.x) : 0.0;
  decays[thread] = thread < count ? exp(-head_rate * softplus(ba_ahead.y + head_bias)) : 1.0;
}

// The pairs s <= t are folded into a rectangle, so that no invocation idles on the empty half.
void measure_overlaps() {
  for (uint i = thread; i < (CHUNK + 1) * CHUNK / 2; i += THREADS) {
    uint t = i / (CHUNK + 1), s = i % (CHUNK + 1);
    if (s > t) {
      t = CHUNK - 1 - t;
      s = CHUNK - s;
    }
    vec4 by_key = vec4(0.0), by_query = vec4(0.0), squares = vec4(0.0);
    UNROLLED(quad, QUADS) {
      vec4 earlier = keys[s * STRIDE + quad], query = queries[t * STRIDE + quad];
      by_key += keys[t * STRIDE + quad] * earlier;
      by_query += query * earlier;
      squares += query * query;
    }
    vec2 overlap = vec2(dot(by_key, vec4(1.0)), dot(by_query, vec4(1.0)));
    if (s == t) {
      vec2 lengths = vec2(overlap.x, dot(squares, vec4(1.0))) + length_epsilon;
      inverse_lengths[t] = inversesqrt(lengths * vec2(1.0, KEY_SIZE));
    }
    for (uint after = s + 1; after <= t; ++after) overlap *= decays[after];
    overlaps[t * CHUNK + s] = overlap;
  }
}

void recall() {
  UNROLLED(t, CHUNK) {
    vec2 sums = vec2(0.0);
    UNROLLED(quad, PART_QUADS) {
      uint at = t * STRIDE + part * PART_QUADS + quad;
      vec4 key = keys[at], query = queries[at];
      UNROLLED(j, 4) sums += state[quad][j] * vec2(key[j], query[j]);
    }
    recalls[t * THREADS + thread] = sums;
  }
}

// Each is u over the length of its key. All parts of a column work them out.
float writes[CHUNK];

void solve(uint first, uint end) {
  float kept = 1.0, reads[VALUE_LOADS];
  UNROLLED(t, CHUNK) {
    vec2 sums = vec2(0.0);
    UNROLLED(p, PARTS) sums += recalls[t * THREADS + p * COLUMNS + thread % COLUMNS];
    kept *= decays[t];
    sums *= kept;
    UNROLLED(s, CHUNK) if (s < t) sums += overlaps[t * CHUNK + s] * writes[s];
    vec2 inverse = inverse_lengths[t];
    writes[t] = strengths[t] * inverse.x * (values[t * COLUMNS + thread % COLUMNS] - inverse.x * sums.x);
    float read = inverse.y * (sums.y + overlaps[t * CHUNK + t].y * writes[t]);
    reads[t / PARTS] = t % PARTS == 0 || t % PARTS == part ? read : reads[t / PARTS];
  }
  UNROLLED(n, VALUE_LOADS) {
    uint t = n * PARTS + part;
    if (t < CHUNK && first + t < end && column < VALUE_SIZE) y[(first + t) * VALUE_WIDTH + head * VALUE_SIZE + column] = reads[n];
  }
}

void update() {
  float left = 1.0;
  UNROLLED(back, CHUNK) {
    writes[CHUNK - 1 - back] *= left;
    left *= decays[CHUNK - 1 - back];
  }
  UNROLLED(quad, PART_QUADS) {
    state[quad] *= left;
    UNROLLED(t, CHUNK) state[quad] += writes[t] * keys[t * STRIDE + part * PART_QUADS + quad];
  }
}

// Loads or stores this invocation's part of the state, whose first row lies at `top`.
void move_state(uint top, bool stores) {
  UNROLLED(quad, PART_QUADS) UNROLLED(j, 4) {
    uint row = 4 * (part * PART_QUADS + quad) + j;
    if (row >= KEY_SIZE || column >= VALUE_SIZE) continue;
    if (stores) {
      slots[top + row * VALUE_SIZE] = state[quad][j];
    } else {
      state[quad][j] = slots[top + row * VALUE_SIZE];
    }
  }
}

void main() {
  Sequence sequence = load_sequence(gl_WorkGroupID.z);
  uint end = sequence.first_row + sequence.rows;
  uint top = sequence.slot * slot_floats + head * KEY_SIZE * VALUE_SIZE + column;
  load_ahead(sequence.first_row, end);
  UNROLLED(quad, PART_QUADS) state[quad] = vec4(0.0);
  if (sequence.position > 0) move_state(top, false);

  [[dont_unroll]] for (uint first = sequence.first_row; first < end; first += CHUNK) {
    barrier();
    share_ahead(end - first);
    barrier();
    if (first + CHUNK < end) load_ahead(first + CHUNK, end);
    measure_overlaps();
    recall();
    barrier();
    solve(first, end);
    update();
  }
  move_state(top, true);
}
