#version 450
// Flash attention in floats. A work group of 128 takes 32 queries of one head, and walks through the keys 32 at a time. It is 8
// invocations down and 16 across for the products, and has four invocations to a row for the softmax.
#include "common/prelude.glsl"
#include "common/special.glsl"

layout(constant_id = 2) const uint KEY_QUADS = 8;
layout(constant_id = 3) const uint VALUE_QUADS = 8;
layout(constant_id = 4) const bool MASKED = false;
layout(constant_id = 5) const bool CAUSAL = false;
layout(constant_id = 6) const bool HIDDEN_IS_NAN = false;
layout(push_constant) uniform Parameters {
  uint queries, keys, heads, kv_heads;
  float scale;
  uint batch_stride, head_stride, query_stride, key_stride;  // of the mask
};
INPUT(0, vec4, q);
INPUT(1, vec4, k);
INPUT(2, vec4, v);
INPUT(3, float, mask);
OUTPUT(4, vec4, y);

const uint TILE = 32;
const uint KEY_STRIDE = KEY_QUADS + 1, SCORE_STRIDE = TILE + 4;  // the padding spreads rows over the banks
const uint KEY_LOADS = (KEY_QUADS + 3) / 4, VALUE_LOADS = (VALUE_QUADS + 3) / 4, SUMS = (VALUE_QUADS + 15) / 16;

shared vec4 query_tile[TILE * KEY_STRIDE];
shared vec4 key_tile[TILE * KEY_STRIDE];
shared vec4 value_tile[TILE * VALUE_QUADS];
shared float scores[TILE * SCORE_STRIDE];
shared vec4 weights[TILE * SCORE_STRIDE / 4];
shared float fades[TILE];

vec4 keys_ahead[KEY_LOADS], values_ahead[VALUE_LOADS];
vec4 sums[4][SUMS];
// Masks hold the lowest float itself, which is below LOWEST.
float largest = -3.402823466e38, total = 0.0;

uint my_row(uint r) { return r * 8 + thread / 16; }
uint query_at(uint row) { return gl_WorkGroupID.x * TILE + row; }

void load_ahead(uint first) {
  uint start = gl_WorkGroupID.z * keys * kv_heads + gl_WorkGroupID.y / (heads / kv_heads);
  UNROLLED(n, KEY_LOADS) {
    uint i = n * THREADS + thread;
    keys_ahead[n] = k[(start + min(first + i / KEY_QUADS, keys - 1) * kv_heads) * KEY_QUADS + i % KEY_QUADS];
  }
  UNROLLED(n, VALUE_LOADS) {
    uint i = n * THREADS + thread;
    values_ahead[n] = v[(start + min(first + i / VALUE_QUADS, keys - 1) * kv_heads) * VALUE_QUADS + i % VALUE_QUADS];
  }
}

void share_ahead() {
  UNROLLED(n, KEY_LOADS) {
    uint i = n * THREADS + thread;
    if (i < TILE * KEY_QUADS) key_tile[i / KEY_QUADS * KEY_STRIDE + i % KEY_QUADS] = keys_ahead[n];
  }
  UNROLLED(n, VALUE_LOADS) {
    if (n * THREADS + thread < TILE * VALUE_QUADS) value_tile[n * THREADS + thread] = values_ahead[n];
  }
}

void score_tile(uint first) {
  vec4 products[4][2];
  UNROLLED(r, 4) UNROLLED(c, 2) products[r][c] = vec4(0.0);
  for (uint quad = 0; quad < KEY_QUADS; ++quad) {
    UNROLLED(r, 4) UNROLLED(c, 2) {
      products[r][c] = fma(query_tile[my_row(r) * KEY_STRIDE + quad], key_tile[(c * 16 + thread % 16) * KEY_STRIDE + quad], products[r][c]);
    }
  }
  uint mask_start = gl_WorkGroupID.z * batch_stride + gl_WorkGroupID.y * head_stride;
  UNROLLED(r, 4) UNROLLED(c, 2) {
    uint query = min(query_at(my_row(r)), queries - 1), key = first + c * 16 + thread % 16;
    float score = dot(products[r][c], vec4(1.0)) * scale;
    if (MASKED) score += mask[mask_start + query * query_stride + min(key, keys - 1) * key_stride];
    scores[my_row(r) * SCORE_STRIDE + c * 16 + thread % 16] = key >= keys || (CAUSAL && key > query) ? -infinity() : score;
  }
}

void weigh_tile() {
  uint row = thread / 4, start = row * SCORE_STRIDE;
  float raised = largest;
  UNROLLED(key, TILE) raised = max(raised, scores[start + key]);
  float fade = exp(largest - raised);
  largest = raised;
  total *= fade;
  UNROLLED(n, 2) {
    uint at = start + (n * 4 + thread % 4) * 4;
    vec4 four = exp(vec4(scores[at], scores[at + 1], scores[at + 2], scores[at + 3]) - raised);
    total += dot(four, vec4(1.0));
    weights[at / 4] = four;
  }
  if (thread % 4 == 0) fades[row] = fade;
}

void sum_tile() {
  UNROLLED(r, 4) UNROLLED(s, SUMS) sums[r][s] *= fades[my_row(r)];
  for (uint quad = 0; quad < TILE / 4; ++quad) {
    UNROLLED(s, SUMS) UNROLLED(j, 4) {
      vec4 value = value_tile[(quad * 4 + j) * VALUE_QUADS + min(s * 16 + thread % 16, VALUE_QUADS - 1)];
      UNROLLED(r, 4) sums[r][s] = fma(vec4(weights[my_row(r) * SCORE_STRIDE / 4 + quad][j]), value, sums[r][s]);
    }
  }
}

void main() {
  uint start = gl_WorkGroupID.z * queries * heads + gl_WorkGroupID.y;
  load_ahead(0);
  for (uint i = thread; i < TILE * KEY_QUADS; i += THREADS) {
    query_tile[i / KEY_QUADS * KEY_STRIDE + i % KEY_QUADS] = q[(start + min(query_at(i / KEY_QUADS), queries - 1) * heads) * KEY_QUADS + i % KEY_QUADS];
  }
  UNROLLED(r, 4) UNROLLED(s, SUMS) sums[r][s] = vec4(0.0);
  uint end = CAUSAL ? min(keys, query_at(TILE)) : keys;
  [[dont_unroll]] for (uint first = 0; first < end; first += TILE) {
    barrier();
    share_ahead();
    barrier();
    load_ahead(first + TILE);
    score_tile(first);
    barrier();
    weigh_tile();
    barrier();
    sum_tile();
  }
  scores[thread] = total;
  barrier();
  UNROLLED(r, 4) {
    uint at = my_row(r) * 4;
    float divisor = scores[at] + scores[at + 1] + scores[at + 2] + scores[at + 3];
    if (divisor == 0.0) divisor = HIDDEN_IS_NAN ? not_a_number() : 1.0;
    UNROLLED(s, SUMS) {
      uint quad = s * 16 + thread % 16;
      if (query_at(my_row(r)) < queries && quad < VALUE_QUADS) y[(start + query_at(my_row(r)) * heads) * VALUE_QUADS + quad] = sums[r][s] / divisor;
    }
  }
}
