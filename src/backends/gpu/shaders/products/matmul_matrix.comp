#version 450
// Many tokens times a matrix on the matrix units. The work group widens each slab of weights to f16 in shared memory.
#include "products/tile_inputs.glsl"

const uint WEIGHT_ROWS = THREADS / SLAB_UNITS, WEIGHT_LOADS = (GROUP_FEATURES + WEIGHT_ROWS - 1) / WEIGHT_ROWS;
const uint RUN = 8 / UNIT_WORDS < SLAB_UNITS ? 8 / UNIT_WORDS : SLAB_UNITS;

shared uvec4 weights[GROUP_FEATURES * STRIDE];
Unit weights_ahead[WEIGHT_LOADS];

// Of the invocation's first load. Any eight invocations in turn store into different banks.
uint my_row() { return thread / SLAB_WORDS * UNIT_WORDS + thread / RUN % UNIT_WORDS; }
uint my_unit() { return thread % SLAB_WORDS / (RUN * UNIT_WORDS) * RUN + thread % RUN; }

void load_weights(uint slab) {
  uint row = WEIGHT_ROWS > GROUP_FEATURES ? my_row() % GROUP_FEATURES : my_row();
  UNROLLED(n, WEIGHT_LOADS) weights_ahead[n] = load_unit(feature_at(row, n * WEIGHT_ROWS), slab * SLAB_UNITS + my_unit());
}

void place_weights() {
  if (WEIGHT_ROWS > GROUP_FEATURES && my_row() >= GROUP_FEATURES) return;
  UNROLLED(n, WEIGHT_LOADS) UNROLLED(word, UNIT_WORDS) {
    weights[my_row() * STRIDE + my_unit() * UNIT_WORDS + (n * WEIGHT_ROWS * STRIDE + word)] = widen(weights_ahead[n], word);
  }
}

Right tile_of_weights(uint a, uint step) {
  Right tile;
  coopMatLoad(tile, weights, (team_feature() + a * TILE_COLUMNS) * STRIDE + step * DEPTH_WORDS, STRIDE, BY_COLUMN);
  return tile;
}

#include "products/tile_sums.glsl"
