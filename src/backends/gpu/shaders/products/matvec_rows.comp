#version 450
// A few tokens times a matrix in any format, for GPUs on which arithmetic is the limit. An integer weight costs only
// a mask, a conversion and a multiply-add: codes stay where they lie in their word, the input is scaled down to
// match, and scales wait for the sum of a group. A team takes several rows at once, which share that input. No lane
// waits for another until the sums.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "products/linear.glsl"
#include "products/linear_input.glsl"

layout(constant_id = 18) const uint TOKENS = 1;        // along the grid's second axis
layout(constant_id = 19) const uint TEAM_OUTPUTS = 4;  // times TOKENS, at most LANES
layout(constant_id = 20) const uint DEPTH = 1;         // units of one row that a lane asks for at once
const uint TEAM_ROWS = TEAM_OUTPUTS * PAIRED;
const bool IN_PIECES = ENCODING == INT4 && !TABLE && GROUP >= 32;
// A piece is half a block of int4: eight bytes, with eight columns in their low halves and eight in their high halves.
const uint STEP = IN_PIECES ? LANES : DEPTH * LANES;
const uint PIECE_COLUMNS = 16, ROW_PIECES = PADDED_COLUMNS / PIECE_COLUMNS;
// RMSNorm's factor is one number a row, so it waits for the epilogue.
const bool FACTOR_WAITS = NORMED && !CENTRED && !SHIFTED;

uint sources[TOKENS];
vec2 measures[TOKENS];
float sums[TOKENS][TEAM_ROWS], squares[TOKENS];
#include "products/team_sums.glsl"

// The four codes in the low (0) or high (1) halves of a word's bytes, each times its place.
uvec4 places(uint side) { return uvec4(1, 256, 1, 256) << 4 * side; }
vec4 placed_codes(uint word, uint side) { return vec4(uvec2(word, word >> 16).xxyy & 15 * places(side)); }

vec4 load_input(uint t, uint quad) {
  if (FACTOR_WAITS) squares[t] += dot(load_x(sources[t], quad), load_x(sources[t], quad));
  return load_normed(sources[t], quad, measures[t]);
}

void add_piece(uint column, uint piece) {
  uvec2 words[TEAM_ROWS];
  vec2 grids[TEAM_ROWS];
  UNROLLED(r, TEAM_ROWS) {
    uint index = (row_zero + min(column * PAIRED + r, outputs * PAIRED - 1)) * ROW_PIECES + piece;
    words[r] = code_pairs[index];
    grids[r] = grid_of(load_grid(index / (GROUP / PIECE_COLUMNS)), 0);
  }
  UNROLLED(t, TOKENS) {
    vec4 inputs[4], total = vec4(0.0);
    UNROLLED(i, 4) {
      uint quad = piece / 2 * 8 + piece % 2 * 2 + i / 2 * 4 + i % 2;
      vec4 values = load_input(t, quad);
      total += values;
      inputs[i] = values * (1.0 / vec4(places(i / 2)));
    }
    float input_sum = total.x + total.y + total.z + total.w;
    UNROLLED(r, TEAM_ROWS) {
      float sum = 0.0;
      UNROLLED(i, 4) sum += dot(inputs[i], placed_codes(words[r][i % 2], i / 2));
      sums[t][r] += sum * grids[r].x + input_sum * grids[r].y;
    }
  }
}

// Any other format. A run is the part of a unit that has one scale.
const bool BY_CODES = QUANTIZED && !TABLE && ENCODING != FP8;
const uint RUNS = QUANTIZED ? UNIT_GROUPS : 1, RUN_QUADS = UNIT_QUADS / RUNS;

const bool IS_EVEN = (DEPTH > 1 ? ROW_UNITS % STEP : 0) == 0;
Unit units[DEPTH][TEAM_ROWS];

void add_unit(uint d, uint index) {
  UNROLLED(run, RUNS) {
    float run_sums[TOKENS][TEAM_ROWS], totals[TOKENS];
    UNROLLED(t, TOKENS) {
      totals[t] = 0.0;
      UNROLLED(r, TEAM_ROWS) run_sums[t][r] = 0.0;
    }
    UNROLLED(i, RUN_QUADS) {
      uint quad = run * RUN_QUADS + i;
      vec4 inputs[TOKENS];
      UNROLLED(t, TOKENS) {
        inputs[t] = load_input(t, index * UNIT_QUADS + quad);
        if (BY_CODES) {
          totals[t] += dot(inputs[t], vec4(1.0));
          inputs[t] *= vec4(1.0, 1.0 / 256.0, 1.0, 1.0 / 256.0);
        }
      }
      UNROLLED(r, TEAM_ROWS) {
        uint bytes = QUANTIZED ? code_bytes(units[d][r], quad) : 0;
        vec4 levels = BY_CODES ? vec4(uvec2(bytes, bytes >> 16).xxyy & uvec4(0xff, 0xff00, 0xff, 0xff00))
                      : QUANTIZED ? levels_of(bytes) : decode_quad(units[d][r], quad);
        UNROLLED(t, TOKENS) run_sums[t][r] += dot(inputs[t], levels);
      }
    }
    UNROLLED(r, TEAM_ROWS) {
      vec2 grid = QUANTIZED ? grid_of(units[d][r], run) : vec2(1.0, 0.0);
      UNROLLED(t, TOKENS) sums[t][r] += run_sums[t][r] * grid.x + (BY_CODES ? totals[t] * grid.y : 0.0);
    }
  }
}

void add_units(uint column, uint start) {
  UNROLLED(d, DEPTH) UNROLLED(r, TEAM_ROWS) {
    uint index = start + d * LANES;
    units[d][r] = load_unit(min(column * PAIRED + r, outputs * PAIRED - 1), IS_EVEN ? index : min(index, ROW_UNITS - 1));
  }
  UNROLLED(d, DEPTH) {
    if (IS_EVEN || start + d * LANES < ROW_UNITS) add_unit(d, start + d * LANES);
  }
}

void main() {
  load_table();
  uint first_token = gl_WorkGroupID.y * TOKENS;
  if (!choose_expert(first_token)) return;
  UNROLLED(t, TOKENS) {
    sources[t] = source_of(min(first_token + t, tokens - 1));
    measures[t] = FACTOR_WAITS ? vec2(0.0, 1.0) : measure_row(sources[t]);
  }
  uint stride = gl_NumWorkGroups.x * TEAMS * TEAM_OUTPUTS;
  for (uint column = (gl_WorkGroupID.x * TEAMS + team) * TEAM_OUTPUTS; column < outputs; column += stride) {
    UNROLLED(t, TOKENS) {
      squares[t] = 0.0;
      UNROLLED(r, TEAM_ROWS) sums[t][r] = 0.0;
    }
    [[dont_unroll]] for (uint index = lane; index < (IN_PIECES ? ROW_PIECES : ROW_UNITS); index += STEP) {
      if (IN_PIECES) {
        add_piece(column, index);
      } else {
        add_units(column, index);
      }
    }

    // Each of the first lanes finishes one result.
    vec2 mine = sum_over_team();
    UNROLLED(t, TOKENS) {
      float factor = FACTOR_WAITS ? inversesqrt(subgroupAdd(squares[t]) / float(COLUMNS) + epsilon) : 1.0;
      if (lane / TEAM_OUTPUTS == t) mine *= factor;
    }
    uint token = first_token + lane / TEAM_OUTPUTS, my_column = column + lane % TEAM_OUTPUTS;
    if (lane < TOKENS * TEAM_OUTPUTS && token < tokens && my_column < outputs) {
      store_output(token, my_column, mine, load_addends(token, my_column));
    }
  }
}
