#version 450
// A few tokens times an int4 matrix, for GPUs without integer dot products. Arithmetic is their limit, so a weight
// costs only a mask, a conversion and a multiply-add: codes stay where they lie in their word, and the input is
// scaled down to match. A team takes several rows at once, which share that input. No lane waits for another
// until the sums.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "products/linear.glsl"
#include "products/linear_input.glsl"

layout(constant_id = 18) const uint TOKENS = 1;        // along the grid's second axis
layout(constant_id = 19) const uint TEAM_OUTPUTS = 4;  // times TOKENS, at most LANES
const uint TEAM_ROWS = TEAM_OUTPUTS * PAIRED;
// A piece is half a block: eight bytes, with eight columns in their low halves and eight in their high halves.
const uint PIECE_COLUMNS = 16, ROW_PIECES = PADDED_COLUMNS / PIECE_COLUMNS;
// RMSNorm's factor is one number a row, so it waits for the epilogue.
const bool FACTOR_WAITS = NORMED && !CENTRED && !SHIFTED;

uint sources[TOKENS];
vec2 measures[TOKENS];
float sums[TOKENS][TEAM_ROWS], squares[TOKENS];

// The four codes in the low (0) or high (1) halves of a word's bytes, each times its place.
uvec4 places(uint side) { return uvec4(1, 256, 1, 256) << 4 * side; }
vec4 placed_codes(uint word, uint side) { return vec4(uvec2(word, word >> 16).xxyy & 15 * places(side)); }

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
      vec4 values = load_normed(sources[t], quad, measures[t]);
      if (FACTOR_WAITS) squares[t] += dot(load_x(sources[t], quad), load_x(sources[t], quad));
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

void main() {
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
    for (uint piece = lane; piece < ROW_PIECES; piece += LANES) add_piece(column, piece);

    // Each of the first lanes finishes one result.
    vec2 mine = vec2(0.0);
    UNROLLED(t, TOKENS) {
      float factor = FACTOR_WAITS ? inversesqrt(subgroupAdd(squares[t]) / float(COLUMNS) + epsilon) : 1.0;
      UNROLLED(r, TEAM_ROWS) {
        float sum = subgroupAdd(sums[t][r]);
        if (lane == t * TEAM_OUTPUTS + r / PAIRED) mine[r % PAIRED] = sum * factor;
      }
    }
    uint token = first_token + lane / TEAM_OUTPUTS, my_column = column + lane % TEAM_OUTPUTS;
    if (lane < TOKENS * TEAM_OUTPUTS && token < tokens && my_column < outputs) {
      store_output(token, my_column, mine, load_addends(token, my_column));
    }
  }
}
