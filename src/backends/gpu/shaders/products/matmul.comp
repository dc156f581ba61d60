#version 450
// Many tokens times a matrix in any format, in floats. A work group of 128 is 8 invocations down and 16 across. It works on one
// block of columns in shared memory while the next loads into registers. The norm is a dispatch of its own.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#define TAKES_IMAGES
#include "products/linear.glsl"

layout(constant_id = 18) const uint DOWN = 4;    // an invocation's tokens
layout(constant_id = 19) const uint ACROSS = 4;  // and features
layout(constant_id = 20) const uint CHANNELS = 0;
#include "products/linear_input.glsl"

const uint TILE_TOKENS = 8 * DOWN, TILE_FEATURES = 16 * ACROSS;
const uint BLOCK_QUADS = 8, BLOCK_UNITS = 32 / UNIT_COLUMNS;
const uint STRIDE = BLOCK_QUADS + 1;  // the padding spreads rows over the banks
const uint INPUT_LOADS = DOWN / 2, WEIGHT_LOADS = (TILE_FEATURES * BLOCK_UNITS + 127) / 128;

shared vec4 inputs[TILE_TOKENS * STRIDE];
shared vec4 weights[TILE_FEATURES * STRIDE];
shared uvec4 origins[TILE_TOKENS];  // of each token's window; or first its row of the input

vec4 inputs_ahead[INPUT_LOADS];
Unit weights_ahead[WEIGHT_LOADS];

// The feature in a row of the block. An invocation has every sixteenth row, and so both a gate and its partner.
uint feature_at(uint row) {
  return gl_WorkGroupID.x * TILE_FEATURES + (GATED ? row / 32 * 32 + row % 16 * 2 + row / 16 % 2 : row);
}

void load_ahead(uint block) {
  UNROLLED(n, INPUT_LOADS) {
    uvec4 origin = origins[(n * THREADS + thread) / BLOCK_QUADS];
    uint quad = block * BLOCK_QUADS + thread % BLOCK_QUADS;
    inputs_ahead[n] = CHANNELS > 0 ? load_patch(origin, quad) : load_x(origin.x, quad);
  }
  UNROLLED(n, WEIGHT_LOADS) {
    uint i = n * THREADS + thread;
    weights_ahead[n] = load_unit(min(feature_at(i / BLOCK_UNITS), outputs * PAIRED - 1), block * BLOCK_UNITS + i % BLOCK_UNITS);
  }
}

void share_ahead() {
  UNROLLED(n, INPUT_LOADS) inputs[(n * THREADS + thread) / BLOCK_QUADS * STRIDE + thread % BLOCK_QUADS] = inputs_ahead[n];
  UNROLLED(n, WEIGHT_LOADS) {
    uint i = n * THREADS + thread;
    if (TILE_FEATURES * BLOCK_UNITS < THREADS && i >= TILE_FEATURES * BLOCK_UNITS) continue;
    UNROLLED(quad, UNIT_QUADS) weights[i / BLOCK_UNITS * STRIDE + i % BLOCK_UNITS * UNIT_QUADS + quad] = decode_quad(weights_ahead[n], quad);
  }
}

void main() {
  uint first_token = gl_WorkGroupID.y * TILE_TOKENS;
  if (!choose_expert(first_token)) return;
  load_table();
  if (thread < TILE_TOKENS) {
    uint token = min(first_token + thread, tokens - 1);
    origins[thread] = CHANNELS > 0 ? origin_of(token) : uvec4(source_of(token));
  }
  barrier();

  // The columns may be split along the grid's third axis, to fill the device; add_splits then sums the parts.
  const uint BLOCKS = PADDED_COLUMNS / 32;
  uint block = gl_WorkGroupID.z * BLOCKS / splits, end = (gl_WorkGroupID.z + 1) * BLOCKS / splits;
  float sums[DOWN][ACROSS];
  UNROLLED(t, DOWN) UNROLLED(f, ACROSS) sums[t][f] = 0.0;
  load_ahead(block);
  [[dont_unroll]] for (; block < end; ++block) {
    barrier();
    share_ahead();
    barrier();
    load_ahead(min(block + 1, end - 1));
    for (uint quad = 0; quad < BLOCK_QUADS; ++quad) {
      vec4 mine[ACROSS];
      UNROLLED(f, ACROSS) mine[f] = weights[(f * 16 + thread % 16) * STRIDE + quad];
      UNROLLED(t, DOWN) {
        vec4 values = inputs[(t * 8 + thread / 16) * STRIDE + quad];
        UNROLLED(j, 4) UNROLLED(f, ACROSS) sums[t][f] = fma(values[j], mine[f][j], sums[t][f]);
      }
    }
  }

  UNROLLED(t, DOWN) UNROLLED(o, ACROSS / PAIRED) {
    uint token = first_token + t * 8 + thread / 16, column = feature_at(o * PAIRED * 16 + thread % 16) / PAIRED;
    if (token >= tokens || column >= outputs) continue;
    store_output(gl_WorkGroupID.z * tokens + token, column, vec2(sums[t][o * PAIRED], sums[t][o * PAIRED + PAIRED - 1]), load_addends(token, column));
  }
}
