// What the products on the matrix units share: all but how the weights reach their tiles. A work group takes the
// columns a slab at a time, with to_half's result in shared memory while its next slab loads into registers.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "common/prelude.glsl"
#define TAKES_IMAGES
#include "products/linear.glsl"
#include "convolution/window.glsl"

layout(constant_id = 18) const uint TILE_ROWS = 16;
layout(constant_id = 19) const uint TEAMS_ACROSS = 2;  // along the features; the rest go along the tokens
layout(constant_id = 20) const uint DOWN = 4;          // a team's tiles along the tokens
layout(constant_id = 21) const uint ACROSS = 4;        // and along the features: even
layout(constant_id = 22) const uint SLAB = 32;         // columns at a time; divides PADDED_COLUMNS
layout(constant_id = 23) const bool LOCKSTEP = false;
layout(constant_id = 24) const uint RAGGED = 2;     // 1 if a tile hangs over an edge, and 2 if over the last feature
layout(constant_id = 25) const uint LIFT = 0;       // bf16 weights are taken times 2^LIFT
layout(constant_id = 26) const uint CHANNELS = 0;
layout(constant_id = 27) const uint TILE_COLUMNS = 16;
layout(constant_id = 28) const uint TILE_DEPTH = 16;
#include "products/half_weights.glsl"
#include "products/matrix_units.glsl"

INPUT(3, uvec4, halves);  // with room for a work group's rows after the last
INPUT(4, float, row_factors);

const uint TILE_ELEMENTS = TILE_ROWS * TILE_COLUMNS;
const uint GROUP_TOKENS = TEAMS / TEAMS_ACROSS * DOWN * TILE_ROWS;
const uint GROUP_FEATURES = TEAMS_ACROSS * ACROSS * TILE_COLUMNS;
const uint SLAB_WORDS = SLAB / 8, SLAB_UNITS = SLAB / UNIT_COLUMNS;
const uint STRIDE = SLAB_WORDS + 1;  // the padding spreads rows over the banks
// An invocation's loads lie a constant apart, which spares a register and much arithmetic for each.
const uint INPUT_ROWS = THREADS / SLAB_WORDS, INPUT_LOADS = (GROUP_TOKENS + INPUT_ROWS - 1) / INPUT_ROWS;

shared uvec4 inputs[GROUP_TOKENS * STRIDE];
shared float factors[GROUP_TOKENS];
shared float biases[GROUP_FEATURES];
// Of an image's windows, each with the bits of the inverse of its pixels' largest factor.
const uint ORIGINS = CHANNELS > 0 ? GROUP_TOKENS : 1;
shared uvec4 origins[ORIGINS];
shared float edge[TEAMS * TILE_ELEMENTS];

uint sources[INPUT_LOADS];
uvec4 inputs_ahead[INPUT_LOADS];
float factors_ahead[INPUT_LOADS];  // of pixels
Sums sums[DOWN][ACROSS];

uint group_token() { return gl_WorkGroupID.x * GROUP_TOKENS; }
uint team_token() { return team / TEAMS_ACROSS * DOWN * TILE_ROWS; }
uint team_feature() { return team % TEAMS_ACROSS * ACROSS * TILE_COLUMNS; }

// The work group's feature in a row of its tiles. Gates and their partners go to alternate tiles, which then pair up
// element by element. This only moves bits.
uint paired_row(uint row) {
  return GATED ? row / (2 * TILE_COLUMNS) * 2 * TILE_COLUMNS + row % TILE_COLUMNS * 2 + row / TILE_COLUMNS % 2 : row;
}

// `further` is a constant that has no bit in common with `row`.
uint feature_at(uint row, uint further) {
  uint feature = gl_WorkGroupID.y * GROUP_FEATURES + paired_row(row) + paired_row(further);
  return RAGGED == 2 ? min(feature, outputs * PAIRED - 1) : feature;
}

void find_windows() {
  for (uint i = thread; i < GROUP_TOKENS; i += THREADS) {
    uvec4 origin = origin_of(min(group_token() + i, tokens - 1));
    float largest = uintBitsToFloat(1u << 23);
    for (uint tap = 0; tap * CHANNELS < COLUMNS; ++tap) {
      uint pixel = pixel_of(origin, tap);
      largest = max(largest, pixel == OUTSIDE_IMAGE ? 0.0 : row_factors[pixel == OUTSIDE_IMAGE ? 0 : pixel]);
    }
    factors[i] = largest * uintBitsToFloat((127 - LIFT) << 23);
    origins[i] = uvec4(origin.xyz, (254u << 23) - floatBitsToUint(largest));
  }
  barrier();
}

void load_pixel_ahead(uint n, uint row, uint word) {
  const uint WORDS = CHANNELS == 0 ? 1 : CHANNELS / 8, PADDED_WORDS = (WORDS + 3) / 4 * 4;
  uint pixel = pixel_of(origins[row], word / WORDS);
  inputs_ahead[n] = uvec4(0);
  factors_ahead[n] = 0.0;
  if (pixel == OUTSIDE_IMAGE || word >= COLUMNS / 8) return;
  inputs_ahead[n] = halves[pixel * PADDED_WORDS + word % WORDS];
  factors_ahead[n] = row_factors[pixel];
}

uint input_row(uint n) { return (INPUT_ROWS > GROUP_TOKENS ? thread / SLAB_WORDS % GROUP_TOKENS : thread / SLAB_WORDS) + n * INPUT_ROWS; }

void load_inputs(uint slab) {
  const uint ROW_WORDS = PADDED_COLUMNS / 8;
  uint word = slab * SLAB_WORDS + thread % SLAB_WORDS;
  UNROLLED(n, INPUT_LOADS) {
    if (CHANNELS > 0) {
      load_pixel_ahead(n, input_row(n), word);
    } else {
      inputs_ahead[n] = halves[GATHERS ? sources[n] * ROW_WORDS + word : (group_token() + input_row(0)) * ROW_WORDS + word + n * INPUT_ROWS * ROW_WORDS];
    }
  }
}

void share_inputs() {
  if (INPUT_ROWS > GROUP_TOKENS && thread >= GROUP_TOKENS * SLAB_WORDS) return;
  UNROLLED(n, INPUT_LOADS) {
    if (CHANNELS > 0) {
      f16vec2 ratio = unpackFloat2x16(packHalf2x16(vec2(factors_ahead[n] * uintBitsToFloat(origins[input_row(n)].w))));
      UNROLLED(j, 4) inputs_ahead[n][j] = packFloat2x16(unpackFloat2x16(inputs_ahead[n][j]) * ratio);
    }
    inputs[input_row(0) * STRIDE + thread % SLAB_WORDS + n * INPUT_ROWS * STRIDE] = inputs_ahead[n];
  }
}
