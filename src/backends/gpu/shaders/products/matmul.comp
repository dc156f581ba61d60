#version 450
// Many tokens times a matrix in any format, in floats. A work group of 128 takes 32 tokens and 64 features, and
// each invocation 4 of both. The norm is a dispatch of its own.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "products/linear.glsl"
#include "products/linear_input.glsl"

const uint TILE_TOKENS = 32, TILE_FEATURES = 64;
const uint BLOCK_QUADS = 8;
const uint STRIDE = BLOCK_QUADS + 1;  // the padding spreads rows over the banks
shared vec4 inputs[TILE_TOKENS * STRIDE];
shared vec4 weights[TILE_FEATURES * STRIDE];

// The invocation's features are two pairs, since a gate needs both of a pair.
uint my_feature(uint f) { return thread % 16 * 2 + f % 2 + f / 2 * 32; }
uint my_token(uint t) { return thread / 16 * 4 + t; }

void main() {
  load_table();
  uint first_feature = gl_WorkGroupID.x * TILE_FEATURES;
  uint first_token = gl_WorkGroupID.y * TILE_TOKENS;
  if (!choose_expert(first_token)) return;
  const uint BLOCK_UNITS = 32 / UNIT_COLUMNS;
  vec4 sums[4];
  UNROLLED(t, 4) sums[t] = vec4(0.0);

  for (uint block = 0; block < PADDED_COLUMNS / 32; ++block) {
    barrier();
    for (uint i = thread; i < TILE_TOKENS * BLOCK_QUADS; i += THREADS) {
      uint row = i / BLOCK_QUADS, quad = i % BLOCK_QUADS;
      inputs[row * STRIDE + quad] = load_x(source_of(min(first_token + row, tokens - 1)), block * BLOCK_QUADS + quad);
    }
    for (uint i = thread; i < TILE_FEATURES * BLOCK_UNITS; i += THREADS) {
      uint row = i / BLOCK_UNITS, index = i % BLOCK_UNITS;
      Unit unit = load_unit(min(first_feature + row, outputs * PAIRED - 1), block * BLOCK_UNITS + index);
      UNROLLED(quad, UNIT_QUADS) weights[row * STRIDE + index * UNIT_QUADS + quad] = decode_quad(unit, quad);
    }
    barrier();
    for (uint quad = 0; quad < BLOCK_QUADS; ++quad) {
      vec4 mine[4];
      UNROLLED(f, 4) mine[f] = weights[my_feature(f) * STRIDE + quad];
      UNROLLED(t, 4) {
        vec4 values = inputs[my_token(t) * STRIDE + quad];
        UNROLLED(f, 4) sums[t][f] += dot(values, mine[f]);
      }
    }
  }

  UNROLLED(t, 4) UNROLLED(o, 4 / PAIRED) {
    uint token = first_token + my_token(t);
    uint column = (first_feature + my_feature(o * PAIRED)) / PAIRED;
    if (token >= tokens || column >= outputs) continue;
    store_output(token, column, vec2(sums[t][o * PAIRED], sums[t][o * PAIRED + PAIRED - 1]), load_addends(token, column));
  }
}
