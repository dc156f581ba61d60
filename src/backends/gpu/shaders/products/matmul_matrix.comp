#version 450
// Many tokens times a matrix on the matrix units. The work group widens a slab of weights to f16 in shared
// memory, beside a slab of to_half's result, while the next two slabs load into registers.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "common/prelude.glsl"
#define TAKES_IMAGES
#include "products/linear.glsl"
#include "tensors/window.glsl"

layout(constant_id = 18) const uint TILE_ROWS = 16;
layout(constant_id = 19) const uint TEAMS_ACROSS = 2;  // along the features; the rest go along the tokens
layout(constant_id = 20) const uint DOWN = 4;          // a team's tiles along the tokens
layout(constant_id = 21) const uint ACROSS = 4;        // and along the features: even
layout(constant_id = 22) const uint SLAB = 32;         // columns at a time; divides PADDED_COLUMNS
layout(constant_id = 23) const bool LOCKSTEP = false;
layout(constant_id = 24) const bool RAGGED = true;  // whether any tile hangs over an edge
layout(constant_id = 25) const uint LIFT = 0;       // bf16 weights are taken times 2^LIFT
layout(constant_id = 26) const uint CHANNELS = 0;
layout(constant_id = 27) const uint TILE_COLUMNS = 16;
layout(constant_id = 28) const uint TILE_DEPTH = 16;
#include "products/matrix_units.glsl"

INPUT(3, uvec4, halves);
INPUT(4, float, row_factors);

const uint TILE_ELEMENTS = TILE_ROWS * TILE_COLUMNS;
const uint GROUP_TOKENS = TEAMS / TEAMS_ACROSS * DOWN * TILE_ROWS;
const uint GROUP_FEATURES = TEAMS_ACROSS * ACROSS * TILE_COLUMNS;
const uint SLAB_WORDS = SLAB / 8, SLAB_UNITS = SLAB / UNIT_COLUMNS, UNIT_WORDS = (UNIT_COLUMNS + 7) / 8;
const uint STRIDE = SLAB_WORDS + 1;  // the padding spreads rows over the banks
const uint INPUT_LOADS = (GROUP_TOKENS * SLAB_WORDS + THREADS - 1) / THREADS;
const uint WEIGHT_LOADS = (GROUP_FEATURES * SLAB_UNITS + THREADS - 1) / THREADS;

shared uvec4 inputs[GROUP_TOKENS * STRIDE];
shared uvec4 weights[GROUP_FEATURES * STRIDE];
shared float factors[GROUP_TOKENS];
shared float biases[GROUP_FEATURES];
// Of an image's windows, each with the bits of the inverse of its pixels' largest factor.
const uint ORIGINS = CHANNELS > 0 ? GROUP_TOKENS : 1;
shared uvec4 origins[ORIGINS];
shared float edge[TEAMS * TILE_ELEMENTS];

uint sources[INPUT_LOADS];
uvec4 inputs_ahead[INPUT_LOADS];
float factors_ahead[INPUT_LOADS];  // of pixels
Unit weights_ahead[WEIGHT_LOADS];
Sums sums[DOWN][ACROSS];

uint group_token() { return gl_WorkGroupID.x * GROUP_TOKENS; }
uint team_token() { return team / TEAMS_ACROSS * DOWN * TILE_ROWS; }
uint team_feature() { return team % TEAMS_ACROSS * ACROSS * TILE_COLUMNS; }

// The feature in a row of the slab. Gates and their partners go to alternate tiles, which then pair up
// element by element.
uint feature_at(uint row) {
  if (GATED) row = row / (2 * TILE_COLUMNS) * 2 * TILE_COLUMNS + row % TILE_COLUMNS * 2 + row / TILE_COLUMNS % 2;
  return min(gl_WorkGroupID.y * GROUP_FEATURES + row, outputs * PAIRED - 1);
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

void load_ahead(uint slab) {
  UNROLLED(n, INPUT_LOADS) {
    uint i = n * THREADS + thread;
    if (CHANNELS > 0) {
      load_pixel_ahead(n, i / SLAB_WORDS % GROUP_TOKENS, slab * SLAB_WORDS + i % SLAB_WORDS);
      continue;
    }
    uint source = GATHERS ? sources[n] : min(group_token() + i / SLAB_WORDS, tokens - 1);
    inputs_ahead[n] = halves[source * (PADDED_COLUMNS / 8) + slab * SLAB_WORDS + i % SLAB_WORDS];
  }
  UNROLLED(n, WEIGHT_LOADS) {
    uint i = n * THREADS + thread;
    weights_ahead[n] = load_unit(feature_at(i / SLAB_UNITS), slab * SLAB_UNITS + i % SLAB_UNITS);
  }
}

// Eight weights as halves.
uvec4 widen(Unit unit, uint word) {
#ifdef BFLOAT  // whose tiles take them as they are
  return unit.words;
#endif
  if (ENCODING == F16) return unit.words;
  uvec4 result;
  if (ENCODING == BF16) {
    UNROLLED(i, 4) {
      vec2 pair = uintBitsToFloat(uvec2(unit.words[i] << 16, unit.words[i] & 0xffff0000));
      result[i] = packHalf2x16(LIFT == 0 ? pair : pair * uintBitsToFloat((127 + LIFT) << 23));
    }
    return result;
  }
  if (!PLAIN) {
    UNROLLED(i, 2) {
      vec4 four = decode_quad(unit, 2 * word + i);
      result[2 * i] = packHalf2x16(four.xz);
      result[2 * i + 1] = packHalf2x16(four.yw);
    }
    return result;
  }
  f16vec2 scale = unpackFloat2x16(unit.scale >> (unit.group % 2 * 16)).xx;
  f16vec2 offset = unpackFloat2x16(unit.offset >> (unit.group % 2 * 16)).xx;
  UNROLLED(i, 4) {
    // A code set into the low bits of the half 1024 reads as 1024 + code. Bytes 0 and 2 come out together, then
    // 1 and 3, and to_half has ordered the inputs to match.
    uint quad = 2 * word + i / 2;
    uint bits = unit.words[quad % 4] >> (i % 2 * 8 + quad / 4 * 4) & (ENCODING == INT4 ? 0x000f000f : 0x00ff00ff);
    if (BITS != 4 && BITS != 8) bits = code_bytes(unit, quad) >> (i % 2 * 8) & 0x00ff00ff;
    precise f16vec2 levels = unpackFloat2x16(bits | 0x64006400) - float16_t(1024.0 + zero_point());
    result[i] = packFloat2x16(OFFSETS ? fma(levels, scale, offset) : levels * scale);
  }
  return result;
}

void share_ahead() {
  UNROLLED(n, INPUT_LOADS) {
    uint i = n * THREADS + thread;
    if ((n + 1) * THREADS > GROUP_TOKENS * SLAB_WORDS && i >= GROUP_TOKENS * SLAB_WORDS) continue;
    if (CHANNELS > 0) {
      f16vec2 ratio = unpackFloat2x16(packHalf2x16(vec2(factors_ahead[n] * uintBitsToFloat(origins[i / SLAB_WORDS].w))));
      UNROLLED(j, 4) inputs_ahead[n][j] = packFloat2x16(unpackFloat2x16(inputs_ahead[n][j]) * ratio);
    }
    inputs[i / SLAB_WORDS * STRIDE + i % SLAB_WORDS] = inputs_ahead[n];
  }
  UNROLLED(n, WEIGHT_LOADS) {
    uint i = n * THREADS + thread;
    if ((n + 1) * THREADS > GROUP_FEATURES * SLAB_UNITS && i >= GROUP_FEATURES * SLAB_UNITS) continue;
    UNROLLED(word, UNIT_WORDS) {
      weights[i / SLAB_UNITS * STRIDE + i % SLAB_UNITS * UNIT_WORDS + word] = widen(weights_ahead[n], word);
    }
  }
}

void multiply_slab() {
  UNROLLED(step, SLAB / TILE_DEPTH) {
    Right right[ACROSS];
    UNROLLED(a, ACROSS) {
      coopMatLoad(right[a], weights, (team_feature() + a * TILE_COLUMNS) * STRIDE + step * DEPTH_WORDS, STRIDE, BY_COLUMN);
    }
    UNROLLED(d, DOWN) {
      Left left;
      coopMatLoad(left, inputs, (team_token() + d * TILE_ROWS) * STRIDE + step * DEPTH_WORDS, STRIDE, BY_ROW);
      UNROLLED(a, ACROSS) sums[d][a] = coopMatMulAdd(left, right[a], sums[d][a]);
    }
  }
}

// One tile of results, short of the residual.
Sums results(uint d, uint o) {
  Sums factor, parts[PAIRED];
  SPREAD(factor, factors, team_token() + d * TILE_ROWS, BY_COLUMN);
  UNROLLED(p, PAIRED) {
    parts[p] = sums[d][o * PAIRED + p] * factor;
    if (!BIASED) continue;
    Sums addend;
    SPREAD(addend, biases, team_feature() + (o * PAIRED + p) * TILE_COLUMNS, BY_ROW);
    parts[p] += addend;
  }
  if (ACTIVATION != 0) UNROLLED(i, parts[0].length()) parts[0][i] = activate(ACTIVATION, parts[0][i]);
  if (GATED && ACTIVATION == 7) UNROLLED(i, parts[0].length()) parts[PAIRED - 1][i] = gate_partner(ACTIVATION, parts[PAIRED - 1][i]);
  if (GATED) parts[0] = parts[0] * parts[PAIRED - 1];
  return parts[0];
}

void store_results() {
  const uint ROW_TILES = ACROSS / PAIRED;
  uint token = group_token() + team_token();
  uint column = (gl_WorkGroupID.y * GROUP_FEATURES + team_feature()) / PAIRED;
  uint corner = (gl_WorkGroupID.z * tokens + token) * y_width + first_output + column;
  UNROLLED(d, DOWN) UNROLLED(o, ROW_TILES) sums[d][o] = results(d, o);
  if (!RAGGED || (token + DOWN * TILE_ROWS <= tokens && column + ROW_TILES * TILE_COLUMNS <= outputs && y_width % 4 == 0)) {
    UNROLLED(d, DOWN) UNROLLED(o, ROW_TILES) {
      uint at = corner + d * TILE_ROWS * y_width + o * TILE_COLUMNS;
      Sums addend = Sums(0.0);
      if (RESIDUAL) coopMatLoad(addend, residual, at, y_width, BY_ROW);
      Sums result = sums[d][o] + addend;
      if (AFTER != 0) UNROLLED(i, result.length()) result[i] = activate(AFTER, result[i]);
      coopMatStore(result, y, at, y_width, BY_ROW);
    }
    return;
  }
  // Tiles that may hang over an edge go through shared memory, one by one. `sums` must be indexed by unrolled
  // loops alone, or it leaves the registers and the whole kernel runs eight times slower.
  for (uint tile = 0; tile < DOWN * ROW_TILES && token + tile / ROW_TILES * TILE_ROWS < tokens; ++tile) {
    team_barrier();
    UNROLLED(d, DOWN) UNROLLED(o, ROW_TILES) {
      if (tile == d * ROW_TILES + o) coopMatStore(sums[d][o], edge, team * TILE_ELEMENTS, TILE_COLUMNS, BY_ROW);
    }
    team_barrier();
    UNROLLED(n, TILE_ELEMENTS / LANES) {
      uint i = n * LANES + lane;
      uint row = tile / ROW_TILES * TILE_ROWS + i / TILE_COLUMNS, across = tile % ROW_TILES * TILE_COLUMNS + i % TILE_COLUMNS;
      uint at = corner + row * y_width + across;
      if (token + row < tokens && column + across < outputs) {
        y[at] = activate(AFTER, edge[team * TILE_ELEMENTS + i] + (RESIDUAL ? residual[at] : 0.0));
      }
    }
  }
}

void main() {
  load_table();
  prepare_tiles();
  // An expert that is cut between two parts has fewer features in each than the grid covers.
  if (!choose_expert(group_token()) || (EXPERT_ROWS > 0 && gl_WorkGroupID.y * GROUP_FEATURES >= outputs * PAIRED)) return;
  UNROLLED(n, INPUT_LOADS) sources[n] = source_of(group_token() + (n * THREADS + thread) / SLAB_WORDS % GROUP_TOKENS);
  // The columns may be split along the grid's third axis, to fill the device; add_splits then sums the parts.
  const uint SLABS = PADDED_COLUMNS / SLAB;
  uint slab = gl_WorkGroupID.z * SLABS / splits;
  uint end = (gl_WorkGroupID.z + 1) * SLABS / splits;
  if (CHANNELS > 0) find_windows();
  load_ahead(slab);
  for (uint i = thread; CHANNELS == 0 && i < GROUP_TOKENS; i += THREADS) {
    factors[i] = row_factors[source_of(min(group_token() + i, tokens - 1))] * uintBitsToFloat((127 - LIFT) << 23);
  }
  for (uint i = thread; BIASED && i < GROUP_FEATURES; i += THREADS) biases[i] = bias[first_bias + feature_at(i)];
  UNROLLED(d, DOWN) UNROLLED(a, ACROSS) sums[d][a] = Sums(0.0);

  [[dont_unroll]] for (; slab < end; ++slab) {
    barrier();
    share_ahead();
    barrier();
    load_ahead(min(slab + 1, end - 1));
    multiply_slab();
  }
  store_results();
}
